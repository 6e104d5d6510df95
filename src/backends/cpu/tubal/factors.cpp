// Factorisations by LAPACK, with the slices spread over threads.
#include <atomic>
#include <numeric>

#include "backends/cpu/tubal/cpu_backend.hpp"
#include "backends/cpu/tubal/lane_svd.hpp"
#include "backends/cpu/tubal/planes.hpp"
#include "core/interrupts.hpp"

namespace modeweave::detail {
namespace {

template <class S>
void to_columns(Planes<RealOf<S>> slice, S* out) {
  for (std::size_t col = 0; col < slice.cols; ++col) {
    for (std::size_t row = 0; row < slice.rows; ++row) {
      if constexpr (kIsComplex<S>) {
        *out++ = slice.get(row, col);
      } else {
        *out++ = slice.get(row, col).real();
      }
    }
  }
}

template <class S>
void from_columns(const S* in, const Slices& a, std::size_t slice) {
  Planes<RealOf<S>>(a, slice).fill(
      [&](std::size_t row, std::size_t col) { return in[col * a.rows + row]; });
}

// Calls body(matrix, slice) with a column-major copy of each chosen slice, which is real if the
// slice is, and is followed by room for `spare` more entries.
template <class Body>
void factor_each(const TubalWorkspace& workspace, const Slices& a,
                 const std::vector<std::size_t>& chosen, std::size_t spare, const Body& body) {
  const std::size_t entries = a.rows * a.cols;
  const auto cost = static_cast<double>(entries * std::min(a.rows, a.cols) + 2000);
  with_real_type(a.layout.precision, [&]<class T>() {
    workspace.spread<T>(chosen.size(), 1, cost, (entries + spare) * parts_of(a.layout.scalar()),
                        [&](std::size_t begin, std::size_t end, T* scratch) {
                          for (std::size_t i = begin; i < end; ++i) {
                            check_interrupt();
                            const auto run = [&](auto* matrix) {
                              to_columns(Planes<T>(a, chosen[i]), matrix);
                              body(matrix, chosen[i]);
                            };
                            if (a.layout.is_real(chosen[i])) {
                              run(scratch);
                            } else {
                              run(reinterpret_cast<std::complex<T>*>(scratch));
                            }
                          }
                        });
  });
}

std::vector<std::size_t> every_slice(const Slices& a) {
  std::vector<std::size_t> slices(a.layout.count);
  std::iota(slices.begin(), slices.end(), 0);
  return slices;
}

}  // namespace

SliceSvd CpuTubalBackend::svd(const Slices& a, Vectors vectors) {
  const std::size_t least = std::min(a.rows, a.cols);
  SliceSvd result{{}, Matrix<double>(a.layout.count, least), {}};
  if (vectors != Vectors::none) {
    const bool full = vectors == Vectors::full;
    result.u = workspace_.slices(a.layout, a.rows, factor_columns(a, a.rows, full));
    result.v = workspace_.slices(a.layout, a.cols, factor_columns(a, a.cols, full));
  }
  const Slices& u = result.u;
  const Slices& v = result.v;
  const std::vector<std::size_t> left = svd_in_lanes(workspace_, a, vectors, result);
  factor_each(workspace_, a, left, u.rows * u.cols + v.rows * v.cols + least,
              [&]<class S>(S* matrix, std::size_t k) {
                S* const left_vectors = matrix + a.rows * a.cols;
                S* const right_vectors = left_vectors + u.rows * u.cols;
                auto* const values = reinterpret_cast<RealOf<S>*>(right_vectors + v.rows * v.cols);
                lapack_svd(vectors, a.rows, a.cols, matrix, values, left_vectors, right_vectors);
                std::copy_n(values, least, &result.values(k, 0));
                if (vectors == Vectors::none) return;
                from_columns(left_vectors, u, k);
                Planes<RealOf<S>>(v, k).fill([&](std::size_t row, std::size_t col) {
                  return std::conj(right_vectors[row * v.cols + col]);
                });
              });
  return result;
}

SliceQr CpuTubalBackend::qr(const Slices& a, bool full) {
  const std::size_t width = factor_columns(a, a.rows, full);
  SliceQr result{workspace_.slices(a.layout, a.rows, width),
                 workspace_.slices(a.layout, width, a.cols)};
  factor_each(workspace_, a, every_slice(a), a.rows * width,
              [&]<class S>(S* matrix, std::size_t k) {
                S* const q = matrix + a.rows * a.cols;
                lapack_qr(a.rows, a.cols, matrix, width, q);
                from_columns(q, result.q, k);
                Planes<RealOf<S>>(result.r, k).fill([&](std::size_t row, std::size_t col) {
                  return row <= col ? matrix[col * a.rows + row] : S{0};
                });
              });
  return result;
}

std::optional<Slices> CpuTubalBackend::invert(const Slices& a) {
  Slices result = workspace_.slices(a.layout, a.rows, a.cols);
  std::atomic<bool> regular = true;
  factor_each(workspace_, a, every_slice(a), a.rows * a.cols,
              [&]<class S>(S* matrix, std::size_t k) {
                S* const inverse = matrix + a.rows * a.cols;
                if (!lapack_invert(a.rows, matrix, inverse)) regular = false;
                from_columns(inverse, result, k);
              });
  if (!regular) return std::nullopt;
  return result;
}

}  // namespace modeweave::detail
