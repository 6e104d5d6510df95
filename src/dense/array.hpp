// A dense array, and its products along one mode. They read the array as it lies.
#pragma once

#include "core/shape.hpp"

namespace modeweave::detail {

// The last mode is fastest.
template <class T>
struct DenseArray {
  Shape shape;
  Buffer<T> cells;

  DenseArray() = default;
  // The cells are not initialised.
  explicit DenseArray(Shape sizes)
      : shape(std::move(sizes)), cells(static_cast<std::size_t>(cells_in(shape))) {}
  template <class From>
  explicit DenseArray(const DenseView<From>& other) : DenseArray(other.shape) {
    for (std::size_t i = 0; i < cells.size(); ++i) cells[i] = static_cast<T>(other.data[i]);
  }

  [[nodiscard]] DenseView<T> view() const { return {cells.data(), shape}; }
};

// An array as outer x size x inner, where `size` is one mode's.
struct AroundMode {
  std::size_t outer = 1;
  std::size_t size;
  std::size_t inner = 1;

  AroundMode(const Shape& shape, std::size_t mode) : size(shape[mode]) {
    for (std::size_t m = 0; m < shape.size(); ++m) (m < mode ? outer : inner) *= shape[m];
    inner /= size;
  }
};

// Refuses a row of indices that is not one of the shape's cells.
void check_cells(MatrixView<std::int64_t> coords, const Shape& shape);

// The mode takes the matrix's number of rows.
template <class T>
DenseArray<T> mode_product(const DenseView<T>& x, std::size_t mode, MatrixView<T> matrix,
                           int threads);

// x's unfolding times the transpose of y's. The two have one shape, but for this mode.
template <class T>
Matrix<T> slice_products(const DenseView<T>& x, const DenseView<T>& y, std::size_t mode,
                         int threads);

// A row for each index of the mode, with the other modes in order.
template <class T>
Matrix<T> unfolding(const DenseView<T>& x, std::size_t mode);

// Its mode i is x's modes[i].
template <class T>
DenseArray<T> permuted(const DenseView<T>& x, const ModeOrder& modes);

// The slices at these indices of the mode.
template <class T>
DenseArray<T> slices_at(const DenseView<T>& x, std::size_t mode, const ModeOrder& indices);

}  // namespace modeweave::detail
