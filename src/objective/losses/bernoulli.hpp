#pragma once

#include "objective/loss_rule.hpp"

namespace modeweave::detail {

// The model gives the odds of a one. Unlike logits, those are near zero wherever a sparse tensor
// is.
template <>
struct LossRule<Loss::bernoulli> : PlainLoss {
  static constexpr LossTraits kTraits{.name = "bernoulli", .range = "values of 0 or 1"};

  MODEWEAVE_SHARED static bool accepts(double x) { return x == 0 || x == 1; }
  MODEWEAVE_SHARED static double expected(double m, double one) { return one * m / (one + m); }
  MODEWEAVE_SHARED static double model_value(double mean, double one) {
    return mean / (mean < one ? 1 - mean / one : 1e-16);
  }
  MODEWEAVE_SHARED static double value(double x, double m, double one) {
    return std::log((one + m) / (x > 0 ? positive(m) : one));
  }
  MODEWEAVE_SHARED static double derivative(double x, double m, double one) {
    return (x > 0 ? -one : positive(m)) * (1 / (positive(m) * (one + m)));
  }
  MODEWEAVE_SHARED static double curvature(double x, double m, double one) {
    const double inverse = 1 / (positive(m) * (one + m));
    return (x > 0 ? one + 3 * m : positive(m)) * inverse * inverse * one / 2;
  }
};

}  // namespace modeweave::detail
