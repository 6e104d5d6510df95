// What a loss must define. Each file in losses/ specialises LossRule for one.
#pragma once

#include "core/host_device.hpp"
#include "modeweave/model_kinds.hpp"

namespace modeweave::detail {

struct LossTraits {
  const char* name;
  // A row's best value then follows from its MTTKRP.
  bool is_quadratic = false;
  // Such values count events, which can be held out one by one.
  bool is_for_counts = false;
  // A robust loss has a delta, which by default is this many deviations of the noise.
  double delta_in_deviations = 0;
  // The mean squared derivative, at that delta, of Gaussian noise with a deviation of 1.
  double squared_derivative = 1;
  // A likelihood's values, in words. Its factors are never negative, and its delta is the size of
  // a value of 1.
  const char* range = nullptr;
  // Whether a likelihood's noise has a size of its own, beside the mean.
  bool has_dispersion = false;
};

// Keeps a ratio or a logarithm finite where the model is zero.
template <class T>
inline constexpr T kLeastModelValue = static_cast<T>(sizeof(T) == 4 ? 1e-25 : 1e-150);

// What a loss has unless it says otherwise.
struct PlainLoss {
  MODEWEAVE_SHARED static bool accepts(double /*x*/) { return true; }
  // The mean of x, and the inverse of that function.
  MODEWEAVE_SHARED static double expected(double m, double /*delta*/) { return m; }
  MODEWEAVE_SHARED static double model_value(double mean, double /*delta*/) { return mean; }

 protected:
  MODEWEAVE_SHARED static double positive(double m) {
    return m > kLeastModelValue<double> ? m : kLeastModelValue<double>;
  }
};

// For a cell's value x and the model's value m, a specialisation derives from PlainLoss, and has:
//   kTraits
//   value(x, m, delta)
//   derivative(x, m, delta), by m
//   curvature(x, m, delta), of a positive parabola that touches the loss at m and lies above it.
//     A likelihood has none, and gives about the mean of its second derivative and of Fisher's.
template <Loss>
struct LossRule {};

}  // namespace modeweave::detail
