#include <algorithm>

// Fetches slices as scaled, column-major matrices, picks a scheme to factor them, and stores the
// factors as slices again.
#include "backends/cuda/tubal/columns.hpp"
#include "backends/cuda/tubal/resident.hpp"

namespace modeweave::detail::cuda {
namespace {

// Each slice, or its adjoint, times a scale of its own that keeps squares in range.
struct Fetched {
  DeviceArray sizes;
  Columns columns;

  Fetched(Session& session, const Slices& a, bool adjoint)
      : sizes(session.allocate(2 * a.layout.count, Scalar::float64)),
        columns(session, a.layout.scalar(), a.layout.count, adjoint ? a.cols : a.rows,
                adjoint ? a.rows : a.cols),
        count_(a.layout.count) {
    session.launch(SliceSizes{columns.scalar, count_, a.rows * a.cols, a.data.get(), nullptr,
                              scales(), norms()});
    Rearrange fetch{columns.scalar,
                    count_,
                    columns.rows,
                    columns.cols,
                    adjoint ? transposed(row_major(a)) : row_major(a),
                    columns.strided(),
                    adjoint};
    fetch.scales = scales();
    session.launch(fetch);
  }

  [[nodiscard]] double* scales() const { return sizes.get<double>(); }
  [[nodiscard]] double* norms() const { return scales() + count_; }

 private:
  std::size_t count_;
};

Rearrange storing(const Columns& from, const Slices& to) {
  return {from.scalar, from.count, to.rows, to.cols, from.strided(), row_major(to)};
}

// The batched QR gives a slice's panel to one multiprocessor, so a few tall slices starve the rest.
bool is_few_and_tall(const Columns& a) { return a.rows > 1024 * a.count; }

}  // namespace

SliceSvd ResidentBackend::svd(const Slices& a, Vectors vectors) {
  const bool wide = a.rows < a.cols;
  Fetched in(session_, a, wide);
  // Iterations on NaN would not converge.
  const std::vector<double> scales = session_.download<double>(in.sizes, a.layout.count);
  const bool streamed = is_streamed(is_few_and_tall(in.columns));
  const ColumnSvd found = streamed || in.columns.rows <= kBatchedSvdSide
                              ? library_svd(session_, in.columns, vectors, streamed)
                              : jacobi_svd(session_, std::move(in.columns), in.norms(), vectors);
  SliceSvd result{{}, Matrix<double>(a.layout.count, std::min(a.rows, a.cols)), {}};
  for (std::size_t i = 0; i < found.values.size(); ++i) {
    result.values.data()[i] = found.values[i] / scales[i / result.values.cols()];
  }
  if (vectors == Vectors::none) return result;
  result.u = new_slices(a.layout, a.rows, factor_columns(a, a.rows, vectors == Vectors::full));
  result.v = new_slices(a.layout, a.cols, factor_columns(a, a.cols, vectors == Vectors::full));
  Rearrange store_u = storing(found.u, wide ? result.v : result.u);
  store_u.weights = found.u_signs.get<double>();
  session_.launch(store_u);
  session_.launch(storing(found.v, wide ? result.u : result.v));
  return result;
}

SliceQr ResidentBackend::qr(const Slices& a, bool full) {
  const Fetched in(session_, a, false);
  const std::size_t width = factor_columns(a, a.rows, full);
  const Columns q = (is_streamed(is_few_and_tall(in.columns)) ? streamed_qr : batched_qr)(
      session_, in.columns, width);
  SliceQr result{new_slices(a.layout, a.rows, width), new_slices(a.layout, width, a.cols)};
  session_.launch(storing(q, result.q));
  Rearrange store_r = storing(in.columns, result.r);
  store_r.upper_triangle = store_r.divide = true;
  store_r.scales = in.scales();
  session_.launch(store_r);
  return result;
}

std::optional<Slices> ResidentBackend::invert(const Slices& a) {
  const Fetched in(session_, a, false);
  const std::optional<Columns> inverse =
      library_inverse(session_, in.columns, is_streamed(a.rows > 256));
  if (!inverse) return std::nullopt;
  Slices result = new_slices(a.layout, a.rows, a.cols);
  Rearrange store = storing(*inverse, result);
  store.scales = in.scales();
  session_.launch(store);
  return result;
}

}  // namespace modeweave::detail::cuda
