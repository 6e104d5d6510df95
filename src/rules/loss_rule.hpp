// What a loss must define. Each file in losses/ specialises LossRule for one.
#pragma once

#include "core/host_device.hpp"
#include "modeweave/cp.hpp"

namespace modeweave::detail {

struct LossTraits {
  const char* name;
  // A row's best value then follows from its MTTKRP.
  bool is_quadratic = false;
  // Such values and their factors are never negative, and a cell that is not stored is a zero.
  bool is_for_counts = false;
  // A robust loss has a width, which by default is this many deviations of the noise.
  double deviations_wide = 0;
  // The mean squared derivative, at that width, of Gaussian noise with a deviation of 1.
  double squared_derivative = 1;
};

// For a cell's value x and the model's value m, a specialisation has:
//   kTraits
//   value(x, m, width)
//   derivative(x, m, width), by m
//   curvature(x, m, width), of a positive parabola that touches the loss at m and lies above it
template <Loss>
struct LossRule {};

}  // namespace modeweave::detail
