#include "models/cp/solvers/robust_scale.hpp"

#include <cmath>

namespace modeweave::detail {

LossFunction RobustScale::loss(double mean_square) const {
  return given_delta_ > 0 ? LossFunction{fit_.options.loss, given_delta_} : clipping(mean_square);
}

double RobustScale::temperature(double variance, double mean_square) const {
  // A delta below the noise flattens the loss by as much.
  return given_delta_ > 0 ? variance * given_delta_ / clipping(mean_square).delta : variance;
}

LossFunction RobustScale::clipping(double mean_square) const {
  return {fit_.options.loss,
          std::max(traits_.delta_in_deviations * std::sqrt(mean_square), given_delta_)};
}

double RobustScale::converged(const std::function<LossSums(LossFunction)>& sum, double count,
                              double guess) const {
  for (int step = 0; step < 100; ++step) {
    const double before = std::exchange(guess, mean_square(sum(clipping(guess)), count));
    if (traits_.delta_in_deviations == 0 || std::abs(guess - before) <= 1e-4 * guess) break;
  }
  return guess;
}

double RobustScale::of_values(const Bitif& part) const {
  const auto sum = [&](LossFunction loss) {
    const long double squares =
        parallel_sum(part.blocks(), 64, fit_.threads, [&](std::size_t number) {
          double values[kBlockRoom];
          const BlockReader block = part.block(number);
          block.values(scale_, values);
          double total = 0;
          for (const double value : std::span(values, block.count()))
            total += std::pow(loss.derivative(value, 0), 2);
          return total;
        });
    LossSums sums{};
    sums.squared_derivatives = fit_.team.sum(static_cast<double>(squares));
    return sums;
  };
  const double count = fit_.count(part);
  const double found = converged(sum, count, 1);
  // The delta shrinks for ever if the few values that are not zero all pass for outliers.
  if (traits_.delta_in_deviations != 0 && !(mean_square(sum(clipping(1e-200)), count) > 1e-200)) {
    refuse(
        "most values are zero, so all the others would count as outliers; give huber_delta, or "
        "missing='unknown' if cells that are not stored are not zeros");
  }
  return std::max(found, 1e-300);
}

}  // namespace modeweave::detail
