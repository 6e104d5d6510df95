#pragma once

#include "rules/loss_rule.hpp"

namespace modeweave::detail {

// Squares errors up to the width, and grows in a straight line past it, so outliers pull little.
// At 1.345 deviations, it is 95% as efficient as least squares on Gaussian noise.
template <>
struct LossRule<Loss::huber> : PlainLoss {
  static constexpr LossTraits kTraits{
      .name = "huber", .deviations_wide = 1.345, .squared_derivative = 0.7101645};

  MODEWEAVE_SHARED static double value(double x, double m, double width) {
    const double slope = derivative(x, m, width);
    return slope * (m - x - slope / 2);
  }
  MODEWEAVE_SHARED static double derivative(double x, double m, double width) {
    const double error = m - x > -width ? m - x : -width;
    return error < width ? error : width;
  }
  MODEWEAVE_SHARED static double curvature(double x, double m, double width) {
    return std::fabs(m - x) > width ? width / std::fabs(m - x) : 1;
  }
};

}  // namespace modeweave::detail
