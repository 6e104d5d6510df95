#pragma once

#include "rules/loss_rule.hpp"

namespace modeweave::detail {

// Keeps a ratio or a logarithm finite where the model is zero.
template <class T>
inline constexpr T kLeastModelValue = static_cast<T>(sizeof(T) == 4 ? 1e-25 : 1e-150);

// No parabola lies above this loss, so it takes multiplicative steps. Its curvature is the mean
// one.
template <>
struct LossRule<Loss::poisson> {
  static constexpr LossTraits kTraits{.name = "poisson", .is_for_counts = true};

  MODEWEAVE_SHARED static double value(double x, double m, double /*width*/) {
    return m - x * std::log(rate(m));
  }
  MODEWEAVE_SHARED static double derivative(double x, double m, double /*width*/) {
    return 1 - x / rate(m);
  }
  MODEWEAVE_SHARED static double curvature(double /*x*/, double m, double /*width*/) {
    return 1 / rate(m);
  }

 private:
  MODEWEAVE_SHARED static double rate(double m) {
    return m > kLeastModelValue<double> ? m : kLeastModelValue<double>;
  }
};

}  // namespace modeweave::detail
