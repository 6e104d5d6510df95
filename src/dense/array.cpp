#include "dense/array.hpp"

#include "core/blas.hpp"
#include "core/errors.hpp"
#include "core/thin_product.hpp"
#include "core/threads.hpp"

namespace modeweave::detail {
namespace {

// Runs of a mode's fibers, each of which is a matrix with a column for each fiber.
class FiberTiles {
 public:
  FiberTiles(const Shape& shape, std::size_t mode)
      : around_(shape, mode),
        length_(around_.inner == 1 ? around_.outer : around_.inner),
        across_(ceil_div(length_, kFibers)) {}

  [[nodiscard]] std::size_t count() const {
    return across_ * (around_.inner == 1 ? 1 : around_.outer);
  }

  // Of an array like the first, but with this size in the mode.
  template <class T>
  [[nodiscard]] MatrixView<T> tile(const T* cells, std::size_t size, std::size_t number) const {
    const std::size_t first = number % across_ * kFibers;
    const std::size_t fibers = std::min(kFibers, length_ - first);
    if (around_.inner == 1) return MatrixView<T>{cells + first * size, fibers, size}.transposed();
    return {cells + number / across_ * size * length_ + first, size, fibers,
            static_cast<std::ptrdiff_t>(length_)};
  }

 private:
  static constexpr std::size_t kFibers = 480;

  AroundMode around_;
  std::size_t length_;
  std::size_t across_;
};

}  // namespace

void check_cells(MatrixView<std::int64_t> coords, const Shape& shape) {
  if (coords.cols != shape.size())
    refuse("the coordinates have ", coords.cols, " modes, but the model has ", shape.size());
  for (std::size_t cell = 0; cell < coords.rows; ++cell) {
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      if (coords(cell, mode) < 0 || coords(cell, mode) >= std::int64_t{shape[mode]})
        throw EntryError(cell, concat("index ", coords(cell, mode), " of mode ", mode,
                                      " is outside its dimension, ", shape[mode]));
    }
  }
}

template <class T>
DenseArray<T> mode_product(const DenseView<T>& x, std::size_t mode, MatrixView<T> matrix,
                           int threads) {
  Shape shape = x.shape;
  shape[mode] = static_cast<Index>(matrix.rows);
  DenseArray<T> product(shape);
  const FiberTiles tiles(x.shape, mode);
  const bool is_last = AroundMode(x.shape, mode).inner == 1;
  parallel_chunks(tiles.count(), 4, blas_callers(threads), [&](auto, auto begin, auto end) {
    for (std::size_t number = begin; number < end; ++number) {
      const MatrixView<T> in = tiles.tile(x.data, matrix.cols, number);
      const MatrixView<T> place = tiles.tile(product.cells.data(), matrix.rows, number);
      T* const out = product.cells.data() + (place.data - product.cells.data());
      if (is_last) {
        multiply_thin(in.transposed(), matrix.transposed(), out, matrix.rows);
      } else {
        multiply_thin(matrix, in, out, static_cast<std::size_t>(place.row_stride));
      }
    }
  });
  return product;
}

template <class T>
Matrix<T> slice_products(const DenseView<T>& x, const DenseView<T>& y, std::size_t mode,
                         int threads) {
  const std::size_t rows = x.shape[mode];
  const std::size_t cols = y.shape[mode];
  const FiberTiles tiles(x.shape, mode);
  // The shares do not depend on the threads, so neither does the sum.
  const std::size_t share = std::max<std::size_t>(ceil_div(tiles.count(), 16), 8);
  std::vector<Matrix<T>> sums(ceil_div(tiles.count(), share));
  parallel_chunks(tiles.count(), share, threads, [&](auto part, auto begin, auto end) {
    sums[part] = Matrix<T>(rows, cols);
    for (std::size_t number = begin; number < end; ++number)
      multiply_thin<T>(tiles.tile(x.data, rows, number),
                       tiles.tile(y.data, cols, number).transposed(), sums[part].data(), cols,
                       number != begin);
  });
  for (std::size_t part = 1; part < sums.size(); ++part) {
    for (std::size_t i = 0; i < rows * cols; ++i) sums[0].data()[i] += sums[part].data()[i];
  }
  return std::move(sums[0]);
}

template <class T>
Matrix<T> unfolding(const DenseView<T>& x, std::size_t mode) {
  const auto [outer, size, inner] = AroundMode(x.shape, mode);
  Matrix<T> rows(size, outer * inner);
  for (std::size_t o = 0; o < outer; ++o) {
    for (std::size_t i = 0; i < size; ++i) {
      for (std::size_t j = 0; j < inner; ++j)
        rows(i, o * inner + j) = x.data[(o * size + i) * inner + j];
    }
  }
  return rows;
}

template <class T>
DenseArray<T> permuted(const DenseView<T>& x, const ModeOrder& modes) {
  Shape shape;
  std::vector<std::size_t> steps;
  for (const std::size_t mode : modes) {
    shape.push_back(x.shape[mode]);
    steps.push_back(AroundMode(x.shape, mode).inner);
  }
  DenseArray<T> result(shape);
  for (std::size_t first = 0; first < result.cells.size(); first += shape.back()) {
    std::size_t source = 0;
    for (std::size_t m = shape.size(), rest = first; m-- > 0; rest /= shape[m])
      source += rest % shape[m] * steps[m];
    for (std::size_t i = 0; i < shape.back(); ++i)
      result.cells[first + i] = x.data[source + i * steps.back()];
  }
  return result;
}

template <class T>
DenseArray<T> slices_at(const DenseView<T>& x, std::size_t mode, const ModeOrder& indices) {
  const auto [outer, size, inner] = AroundMode(x.shape, mode);
  Shape shape = x.shape;
  shape[mode] = static_cast<Index>(indices.size());
  DenseArray<T> part(shape);
  T* out = part.cells.data();
  for (std::size_t o = 0; o < outer; ++o) {
    for (const std::size_t i : indices)
      out = std::copy_n(x.data + (o * size + i) * inner, inner, out);
  }
  return part;
}

#define MODEWEAVE_INSTANTIATE(T)                                                                 \
  template DenseArray<T> mode_product(const DenseView<T>&, std::size_t, MatrixView<T>, int);     \
  template Matrix<T> slice_products(const DenseView<T>&, const DenseView<T>&, std::size_t, int); \
  template Matrix<T> unfolding(const DenseView<T>&, std::size_t);                                \
  template DenseArray<T> permuted(const DenseView<T>&, const ModeOrder&);                        \
  template DenseArray<T> slices_at(const DenseView<T>&, std::size_t, const ModeOrder&);
MODEWEAVE_INSTANTIATE(float)
MODEWEAVE_INSTANTIATE(double)
#undef MODEWEAVE_INSTANTIATE

}  // namespace modeweave::detail
