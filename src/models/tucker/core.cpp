#include "models/tucker/core.hpp"

#include <algorithm>

#include "core/blas.hpp"

namespace modeweave::detail {
namespace {

// Calls visit(place in the core, place in the unfolding, count) on each contiguous stretch.
template <class Visit>
void match_stretches(const Core& core, std::size_t axis, const Visit& visit) {
  std::size_t inner = 1;
  for (std::size_t a = axis + 1; a < core.sizes.size(); ++a) inner *= core.sizes[a];
  const std::size_t size = core.sizes[axis];
  const std::size_t outer = core.cells.size() / inner / size;
  for (std::size_t o = 0; o < outer; ++o) {
    for (std::size_t i = 0; i < size; ++i)
      visit((o * size + i) * inner, (i * outer + o) * inner, inner);
  }
}

}  // namespace

Matrix<double> Core::unfolded(std::size_t axis) const {
  Matrix<double> unfolding(sizes[axis], cells.size() / sizes[axis]);
  match_stretches(*this, axis, [&](std::size_t own, std::size_t other, std::size_t count) {
    std::copy_n(&cells[own], count, unfolding.data() + other);
  });
  return unfolding;
}

void Core::fold(std::size_t axis, const Matrix<double>& unfolding) {
  cells.resize(unfolding.rows() * unfolding.cols());
  match_stretches(*this, axis, [&](std::size_t own, std::size_t other, std::size_t count) {
    std::copy_n(unfolding.data() + other, count, &cells[own]);
  });
}

void Core::multiply_axis(std::size_t axis, MatrixView<double> matrix) {
  const Matrix<double> slices = unfolded(axis);
  Matrix<double> product(matrix.rows, slices.cols());
  multiply(matrix, slices.view(), product.data(), product.cols());
  sizes[axis] = matrix.rows;
  fold(axis, product);
}

Matrix<double> Core::slice_products(std::size_t axis,
                                    const std::vector<Matrix<double>>& grams) const {
  Core weighted = *this;
  for (std::size_t other = 0; other < sizes.size(); ++other) {
    if (other != axis) weighted.multiply_axis(other, grams[other].view());
  }
  Matrix<double> products(sizes[axis], sizes[axis]);
  multiply(weighted.unfolded(axis).view(), unfolded(axis).view().transposed(), products.data(),
           sizes[axis]);
  return products;
}

Core Core::permuted(const ModeOrder& axes) const {
  std::vector<std::size_t> strides(sizes.size(), 1);
  for (std::size_t a = sizes.size() - 1; a > 0; --a) strides[a - 1] = strides[a] * sizes[a];
  Core result;
  for (const std::size_t axis : axes) result.sizes.push_back(sizes[axis]);
  for (std::size_t cell = 0; cell < cells.size(); ++cell) {
    std::size_t source = 0;
    for (std::size_t a = axes.size(), rest = cell; a-- > 0; rest /= result.sizes[a])
      source += rest % result.sizes[a] * strides[axes[a]];
    result.cells.push_back(cells[source]);
  }
  return result;
}

}  // namespace modeweave::detail
