// Slices' products, and entry-by-entry work on them.
#include "backends/cuda/tubal/resident.hpp"

namespace modeweave::detail::cuda {
namespace {

// As real numbers of the slices' precision.
DeviceArray upload_numbers(Session& session, const Matrix<double>& matrix, Scalar precision) {
  return with_real_type(precision, [&]<class T>() {
    const std::vector<T> numbers(matrix.data(), matrix.data() + matrix.rows() * matrix.cols());
    return session.upload(numbers.data(), numbers.size() * sizeof(T));
  });
}

}  // namespace

Slices ResidentBackend::new_slices(const SliceLayout& layout, std::size_t rows, std::size_t cols) {
  return {layout, rows, cols, allocate(layout.scalar(), {layout.count, rows, cols}).cells};
}

Slices ResidentBackend::repeat(const SliceLayout& layout, const Matrix<double>& matrix) {
  const DeviceArray numbers = upload_numbers(session_, matrix, layout.precision);
  const Slices result = new_slices(layout, matrix.rows(), matrix.cols());
  const Strided source{numbers.get(), 0, row_major(result).row, 1, true};
  session_.launch(Rearrange{layout.scalar(), layout.count, result.rows, result.cols, source,
                            row_major(result)});
  return result;
}

Slices ResidentBackend::diagonal(const SliceLayout& layout, const Matrix<double>& values,
                                 std::size_t rows, std::size_t cols) {
  const DeviceArray numbers = upload_numbers(session_, values, layout.precision);
  const Slices result = new_slices(layout, rows, cols);
  const Strided out = row_major(result);
  session_.driver().clear(Stream::compute, out.data,
                          layout.count * rows * cols * size_of(layout.scalar()));
  session_.launch(Rearrange{layout.scalar(),
                            1,
                            layout.count,
                            values.cols(),
                            {numbers.get(), 0, static_cast<std::ptrdiff_t>(values.cols()), 1, true},
                            {out.data, 0, out.batch, out.row + 1}});
  return result;
}

Slices ResidentBackend::scale_columns(const Slices& a, const Matrix<double>& weights) {
  const DeviceArray numbers = upload_numbers(session_, weights, Scalar::float64);
  const Slices result = new_slices(a.layout, a.rows, weights.cols());
  Rearrange move{a.layout.scalar(), a.layout.count, a.rows,
                 result.cols,       row_major(a),   row_major(result)};
  move.weights = numbers.get<double>();
  session_.launch(move);
  return result;
}

Slices ResidentBackend::adjoint(const Slices& a) {
  const Slices result = new_slices(a.layout, a.cols, a.rows);
  session_.launch(Rearrange{a.layout.scalar(), a.layout.count, a.rows, a.cols, row_major(a),
                            transposed(row_major(result)), true});
  return result;
}

std::vector<double> ResidentBackend::norms(const Slices& a, const Slices* less) {
  const std::size_t count = a.layout.count;
  const DeviceArray sizes = session_.allocate(2 * count, Scalar::float64);
  session_.launch(SliceSizes{a.layout.scalar(), count, a.rows * a.cols, a.data.get(),
                             less != nullptr ? less->data.get() : nullptr,
                             sizes.get<double>() + count, sizes.get<double>()});
  std::vector<double> result = session_.download<double>(sizes, 2 * count);
  for (std::size_t k = 0; k < count; ++k) result[k] /= result[count + k];
  result.resize(count);
  return result;
}

// To cuBLAS, row-major matrices are their transposes, so the operands change places.
Slices ResidentBackend::multiply(Slices a, const Slices& b, Adjoint adjoint) {
  const ProductShape shape(a, b, adjoint);
  const Slices c = new_slices(a.layout, shape.rows, shape.cols);
  const Scalar scalar = a.layout.scalar();
  const auto from_slice = [&](std::size_t first, std::size_t count) {
    const auto operand = [&](const Slices& x, bool conjugated) {
      return Matrices{DeviceArray{x.data}.at(first * x.rows * x.cols, scalar), x.cols,
                      x.rows * x.cols, conjugated};
    };
    return GemmCall{scalar,
                    count,
                    shape.cols,
                    shape.inner,
                    shape.rows,
                    operand(b, adjoint == Adjoint::right),
                    operand(a, adjoint == Adjoint::left),
                    operand(c, false)};
  };
  if (is_streamed(false)) {
    session_.over_streams(c.layout.count, false, [&](std::size_t k, Stream stream) {
      session_.driver().gemm(stream, from_slice(k, 1));
    });
  } else {
    session_.driver().gemm(Stream::compute, from_slice(0, c.layout.count));
  }
  return c;
}

}  // namespace modeweave::detail::cuda
