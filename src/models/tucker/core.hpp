// A small dense tensor, with its last axis fastest.
#pragma once

#include <vector>

#include "core/shape.hpp"

namespace modeweave::detail {

struct Core {
  std::vector<std::size_t> sizes;
  std::vector<double> cells;

  // One row for each index of `axis`, with the other axes in order.
  [[nodiscard]] Matrix<double> unfolded(std::size_t axis) const;
  void fold(std::size_t axis, const Matrix<double>& unfolding);
  // The axis takes the matrix's number of rows.
  void multiply_axis(std::size_t axis, MatrixView<double> matrix);
  // The inner products of its slices along `axis`, with each other axis weighted by its matrix.
  [[nodiscard]] Matrix<double> slice_products(std::size_t axis,
                                              const std::vector<Matrix<double>>& grams) const;
  // Its axis i is this one's axes[i].
  [[nodiscard]] Core permuted(const ModeOrder& axes) const;
};

}  // namespace modeweave::detail
