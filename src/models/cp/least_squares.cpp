#include "models/cp/least_squares.hpp"

#include <cmath>

#include "core/blas.hpp"

namespace modeweave::detail {
namespace {

double largest_row_sum(const Matrix<double>& matrix) {
  double largest = 0;
  for (std::size_t i = 0; i < matrix.rows(); ++i) {
    double sum = 0;
    for (std::size_t j = 0; j < matrix.cols(); ++j) sum += std::abs(matrix(i, j));
    largest = std::max(largest, sum);
  }
  return largest;
}

}  // namespace

std::vector<Matrix<double>> least_squares_steps(Matrix<double> normal, double epsilon) {
  const std::size_t rank = normal.rows();
  std::vector<Matrix<double>> steps;
  // Multiplying by an inverse loses as many digits as the condition number has.
  Matrix<double> inverse = normal;
  if (invert_positive_definite(inverse) &&
      largest_row_sum(normal) * largest_row_sum(inverse) < 0.1 / std::sqrt(epsilon)) {
    steps.push_back(std::move(inverse));
    return steps;
  }
  // Going into the eigenvectors' basis and back keeps the rounding errors in the directions that
  // hardly change the model.
  const std::vector<double> eigenvalues = diagonalize(normal);
  const double cutoff = eigenvalues.back() * epsilon * std::sqrt(16.0 + static_cast<double>(rank));
  Matrix<double> into_basis(rank, rank);
  for (std::size_t i = 0; i < rank; ++i) {
    for (std::size_t k = 0; k < rank; ++k) {
      into_basis(i, k) = eigenvalues[k] > cutoff ? normal(k, i) / eigenvalues[k] : 0;
    }
  }
  steps.push_back(std::move(into_basis));
  steps.push_back(std::move(normal));
  return steps;
}

std::vector<Penalties> scaled_penalties(const Fit& fit, double scale, std::size_t free_modes) {
  const double share = 1 / static_cast<double>(free_modes);
  std::vector<Penalties> penalties;
  for (std::size_t r = 0; r < fit.rank; ++r) {
    const double log_own = fit.penalty_scales.empty() ? 0 : std::log(fit.penalty_scales[r]);
    const auto scaled = [&](double penalty, double power) {
      const double shift = (2 - power * share) * std::log(scale) + power * log_own;
      return penalty == 0 ? 0 : std::min(std::exp(std::log(penalty) + shift), 1e30);
    };
    penalties.push_back({scaled(fit.options.l1, 1), scaled(fit.options.reg.value_or(0), 2)});
  }
  return penalties;
}

}  // namespace modeweave::detail
