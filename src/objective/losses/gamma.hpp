#pragma once

#include "objective/loss_rule.hpp"

namespace modeweave::detail {

// For positive values whose noise grows in proportion to them.
template <>
struct LossRule<Loss::gamma> : PlainLoss {
  static constexpr LossTraits kTraits{
      .name = "gamma", .range = "values above 0", .has_dispersion = true};

  MODEWEAVE_SHARED static bool accepts(double x) { return x > 0; }
  MODEWEAVE_SHARED static double value(double x, double m, double one) {
    return x * (1 / positive(m)) + std::log(positive(m) * (1 / one));
  }
  MODEWEAVE_SHARED static double derivative(double x, double m, double /*one*/) {
    const double inverse = 1 / positive(m);
    return (1 - x * inverse) * inverse;
  }
  MODEWEAVE_SHARED static double curvature(double x, double m, double /*one*/) {
    const double inverse = 1 / positive(m);
    return (x * inverse + 1) * inverse * inverse / 2;
  }
};

}  // namespace modeweave::detail
