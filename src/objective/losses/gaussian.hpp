#pragma once

#include "objective/loss_rule.hpp"

namespace modeweave::detail {

template <>
struct LossRule<Loss::gaussian> : PlainLoss {
  static constexpr LossTraits kTraits{.name = "gaussian", .is_quadratic = true};

  MODEWEAVE_SHARED static double value(double x, double m, double /*delta*/) {
    return (m - x) * (m - x) / 2;
  }
  MODEWEAVE_SHARED static double derivative(double x, double m, double /*delta*/) { return m - x; }
  MODEWEAVE_SHARED static double curvature(double /*x*/, double /*m*/, double /*delta*/) {
    return 1;
  }
};

}  // namespace modeweave::detail
