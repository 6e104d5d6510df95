#include "models/cp/noise_gauge.hpp"

#include <cmath>

namespace modeweave::detail {

LossFunction NoiseGauge::loss(double mean_square) const {
  return given_width_ > 0 ? LossFunction{fit_.options.loss, given_width_} : clipping(mean_square);
}

double NoiseGauge::temperature(double variance, double mean_square) const {
  // A width below the noise flattens the loss by as much.
  return given_width_ > 0 ? variance * given_width_ / clipping(mean_square).width : variance;
}

LossFunction NoiseGauge::clipping(double mean_square) const {
  return {fit_.options.loss,
          std::max(traits_.deviations_wide * std::sqrt(mean_square), given_width_)};
}

double NoiseGauge::settled(const std::function<LossSums(LossFunction)>& sum, double count,
                           double guess) const {
  constexpr int kMostSteps = 100;
  for (int step = 0; step < kMostSteps; ++step) {
    const double before = std::exchange(guess, mean_square(sum(clipping(guess)), count));
    if (traits_.deviations_wide == 0 || std::abs(guess - before) <= 1e-4 * guess) break;
  }
  return guess;
}

double NoiseGauge::of_values(const Bitif& part) const {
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
  const double found = settled(sum, count, 1);
  // The width shrinks for ever if the few values that are not zero all pass for outliers.
  if (traits_.deviations_wide != 0 && !(mean_square(sum(clipping(found)), count) > 0.99 * found)) {
    refuse(
        "most values are zero, so all the others would count as outliers; give huber_delta, or "
        "missing='unknown' if cells that are not stored are not zeros");
  }
  return std::max(found, 1e-300);
}

}  // namespace modeweave::detail
