#pragma once

#include "objective/loss_rule.hpp"

namespace modeweave::detail {

template <>
struct LossRule<Loss::poisson> : PlainLoss {
  static constexpr LossTraits kTraits{.name = "poisson", .is_for_counts = true, .range = "counts"};

  MODEWEAVE_SHARED static bool accepts(double x) { return x >= 0; }
  MODEWEAVE_SHARED static double value(double x, double m, double one) {
    return (m - x * std::log(positive(m) * (1 / one))) * (1 / one);
  }
  MODEWEAVE_SHARED static double derivative(double x, double m, double one) {
    return (1 - x * (1 / positive(m))) * (1 / one);
  }
  MODEWEAVE_SHARED static double curvature(double x, double m, double one) {
    const double inverse = 1 / positive(m);
    return (x * inverse + 1) * inverse * (0.5 / one);
  }
};

}  // namespace modeweave::detail
