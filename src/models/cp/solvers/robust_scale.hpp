// The mean square of errors, as a loss sees them. A robust loss clips them at a delta that follows
// the result, which is Huber's "proposal 2". Then outliers count for little, however large.
#pragma once

#include <functional>

#include "models/cp/fit.hpp"

namespace modeweave::detail {

class RobustScale {
 public:
  RobustScale(const Fit& fit, double scale)
      : fit_(fit),
        traits_(traits_of(fit.options.loss)),
        scale_(scale),
        given_delta_(fit.options.huber_delta.value_or(0) * scale) {}

  // The loss to minimise, where errors have this mean square.
  [[nodiscard]] LossFunction loss(double mean_square) const;
  // What that loss takes for the noise's variance, against a prior.
  [[nodiscard]] double temperature(double variance, double mean_square) const;
  [[nodiscard]] LossFunction clipping(double mean_square) const;

  // One step from a guess, given the sums of `count` cells under clipping(guess).
  [[nodiscard]] double mean_square(const LossSums& sums, double count) const {
    return sums.squared_derivatives / (count * traits_.squared_derivative);
  }
  // Takes such steps until they converge.
  [[nodiscard]] double converged(const std::function<LossSums(LossFunction)>& sum, double count,
                                 double guess) const;
  // Of the values themselves.
  [[nodiscard]] double of_values(const Bitif& part) const;

 private:
  const Fit& fit_;
  const LossTraits& traits_;
  double scale_;
  double given_delta_;
};

}  // namespace modeweave::detail
