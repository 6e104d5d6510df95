#pragma once

#include "objective/loss_rule.hpp"

namespace modeweave::detail {

// Squares errors up to the delta, and grows in a straight line past it, so outliers pull little.
// At 1.345 deviations, it is 95% as efficient as least squares on Gaussian noise.
template <>
struct LossRule<Loss::huber> : PlainLoss {
  static constexpr LossTraits kTraits{
      .name = "huber", .delta_in_deviations = 1.345, .squared_derivative = 0.7101645};

  MODEWEAVE_SHARED static double value(double x, double m, double delta) {
    const double slope = derivative(x, m, delta);
    return slope * (m - x - slope / 2);
  }
  MODEWEAVE_SHARED static double derivative(double x, double m, double delta) {
    const double error = m - x > -delta ? m - x : -delta;
    return error < delta ? error : delta;
  }
  MODEWEAVE_SHARED static double curvature(double x, double m, double delta) {
    return std::fabs(m - x) > delta ? delta / std::fabs(m - x) : 1;
  }
};

}  // namespace modeweave::detail
