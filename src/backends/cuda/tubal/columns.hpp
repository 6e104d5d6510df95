// Factorisations of a batch of packed, column-major matrices whose entries are near 1 or smaller.
#pragma once

#include <optional>

#include "backends/cuda/session.hpp"

namespace modeweave::detail::cuda {

struct Columns {
  Scalar scalar = Scalar::float64;
  std::size_t count = 0, rows = 0, cols = 0;
  DeviceArray data;

  Columns() = default;
  Columns(const Session& session, Scalar type, std::size_t matrices, std::size_t height,
          std::size_t width)
      : scalar(type), count(matrices), rows(height), cols(width), data(session.allocate(bytes())) {}
  Columns(Scalar type, std::size_t height, std::size_t width, DeviceArray one)
      : scalar(type), count(1), rows(height), cols(width), data(std::move(one)) {}

  [[nodiscard]] std::size_t bytes() const { return count * rows * cols * size_of(scalar); }
  [[nodiscard]] void* matrix(std::size_t k) const { return data.at(k * rows * cols, scalar); }
  [[nodiscard]] Strided strided() const {
    return {data.get(), static_cast<std::ptrdiff_t>(rows * cols), 1,
            static_cast<std::ptrdiff_t>(rows)};
  }
  // Each matrix from an entry on.
  [[nodiscard]] Matrices from(std::size_t row, std::size_t col, bool adjoint = false) const {
    return {data.at(col * rows + row, scalar), rows, rows * cols, adjoint};
  }

  void set_to_identity(const Session& session) const {
    session.driver().clear(Stream::compute, data.get(), bytes());
    const Strided all = strided();
    session.launch(Rearrange{
        scalar, 1, count, std::min(rows, cols), {}, {all.data, 0, all.batch, all.col + 1}});
  }
};

struct ColumnSvd {
  Columns u, v;  // They may have more columns than were asked for.
  std::vector<double> values;
  // One for each matrix and wanted column of u, to multiply it by. It may be empty.
  DeviceArray u_signs;
};

// Runs a factorisation on the compute stream, with work space from the pool.
template <class Run>
void with_work_space(const Session& session, FactorCall call, const Run& run) {
  const DeviceArray work = session.allocate(run(call));
  call.work = work.get();
  run(call);
}

// All destroy `a`. A QR leaves R in its upper triangle, and returns Q, or nothing if q_cols is
// zero. An SVD takes matrices that are not wide.

// batched.cpp: every matrix in each launch.
Columns batched_qr(Session& session, const Columns& a, std::size_t q_cols);
ColumnSvd jacobi_svd(Session& session, Columns a, const double* norms, Vectors vectors);

// solvers.cpp: NVIDIA's routines, on the whole batch or one matrix a stream.
Columns streamed_qr(Session& session, const Columns& a, std::size_t q_cols);
ColumnSvd library_svd(Session& session, const Columns& a, Vectors vectors, bool streamed);
std::optional<Columns> library_inverse(Session& session, const Columns& a, bool streamed);

}  // namespace modeweave::detail::cuda
