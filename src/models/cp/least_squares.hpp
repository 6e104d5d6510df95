#pragma once

#include <cmath>
#include <limits>
#include <span>

#include "models/cp/fit.hpp"

namespace modeweave::detail {

// The matrices of a LinearSolve for `row times normal = MTTKRP row`, where `normal` is positive
// semi-definite with a diagonal of ones or zeros. If it is singular to within `epsilon`, the
// precision that the rule will run in, the solution is the one of least norm.
std::vector<Matrix<double>> least_squares_steps(Matrix<double> normal, double epsilon);

// Past this fit, float32's sums cancel too far.
inline constexpr double kFloat32Fit = 0.9;

struct Penalties {
  double l1 = 0;
  double l2 = 0;
};

// Each column's penalties, for values times `scale` and factors that share that evenly.
std::vector<Penalties> scaled_penalties(const Fit& fit, double scale, std::size_t free_modes);

// The fit of the engine's factors times `weights`. `products` has the inner products of the
// weighted components with each other, and `inner_product` is the model's with the tensor.
template <class T>
double fit_of(Engine<T>& engine, std::span<const double> weights, const Matrix<double>& products,
              double inner_product) {
  const double squared_norm = engine.value_scale().squared_norm;
  double squared_residual = squared_norm - 2 * inner_product;
  double magnitude = squared_norm;
  for (const double term : std::span(products.data(), products.rows() * products.cols())) {
    squared_residual += term;
    magnitude += std::abs(term);
  }
  // Past this much cancellation, too few digits are left to trust.
  if (squared_residual < 4 * std::sqrt(double{std::numeric_limits<T>::epsilon()}) * magnitude)
    squared_residual = engine.squared_residual(weights);
  return 1 - std::sqrt(std::max(squared_residual, 0.0) / squared_norm);
}

}  // namespace modeweave::detail
