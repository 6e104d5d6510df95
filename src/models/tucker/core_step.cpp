#include "models/tucker/core_step.hpp"

#include "core/blas.hpp"

namespace modeweave::detail {

Core times_each_axis(Core core, const std::vector<Matrix<double>>& matrices) {
  for (std::size_t axis = 0; axis < matrices.size(); ++axis)
    core.multiply_axis(axis, matrices[axis].view());
  return core;
}

Core free_core_step(Core negative_gradient, std::vector<Matrix<double>> grams) {
  constexpr double kLeastEigenvalue = 1e-10;  // Of the largest.
  for (std::size_t axis = 0; axis < grams.size(); ++axis) {
    Matrix<double>& basis = grams[axis];
    const std::vector<double> eigenvalues = diagonalize(basis);
    Matrix<double> scaled = basis;
    for (std::size_t k = 0; k < basis.rows(); ++k) {
      const bool counts = eigenvalues[k] > kLeastEigenvalue * eigenvalues.back();
      for (std::size_t r = 0; r < basis.cols(); ++r)
        scaled(k, r) = counts ? basis(k, r) / eigenvalues[k] : 0;
    }
    negative_gradient.multiply_axis(axis, scaled.view());
    negative_gradient.multiply_axis(axis, basis.view().transposed());
  }
  return negative_gradient;
}

// Nesterov's projected gradient. H has no negative number, so its row sums bound it from above.
Core nonnegative_core_step(const Core& core, const Core& negative_gradient,
                           const std::vector<Matrix<double>>& grams) {
  constexpr int kSteps = 60;
  const std::size_t size = core.cells.size();
  const Core bounds = times_each_axis({core.sizes, std::vector<double>(size, 1)}, grams);
  Core change{core.sizes, std::vector<double>(size)};
  Core ahead = change;
  for (int step = 0; step < kSteps; ++step) {
    const Core hessian_product = times_each_axis(ahead, grams);
    for (std::size_t i = 0; i < size; ++i) {
      const double move =
          bounds.cells[i] > 0
              ? (negative_gradient.cells[i] - hessian_product.cells[i]) / bounds.cells[i]
              : 0;
      const double next = std::max(ahead.cells[i] + move, -core.cells[i]);
      ahead.cells[i] = next + (next - change.cells[i]) * step / (step + 3);
      change.cells[i] = next;
    }
  }
  return change;
}

}  // namespace modeweave::detail
