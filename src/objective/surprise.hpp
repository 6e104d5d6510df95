// How far a value, or an event, is from what a model expects.
#pragma once

#include "objective/limits.hpp"
#include "objective/losses.hpp"

namespace modeweave::detail {

struct Surprise {
  Surprise() = default;
  // `sum` is that of the model's cells.
  Surprise(const DataModel& data, double sum, double cells)
      : loss{data.loss, 1},
        is_likelihood(detail::is_likelihood(data.loss)),
        is_for_counts(detail::is_for_counts(data.loss)),
        has_dispersion(traits_of(data.loss).has_dispersion),
        noise(data.noise),
        total(sum),
        least_rate(std::fmax(1e-4 * std::fabs(sum) / cells, 1e-300)) {}

  // The Poisson deviance, less its term 2 m, which can be summed without visiting the cells.
  [[nodiscard]] MODEWEAVE_SHARED double stored_deviance(double observed, double expected) const {
    if (observed <= 0) return 0;
    return 2 * observed * (std::log(observed) - std::log(at_least(expected, 0) + least_rate) - 1);
  }

  // Of a likelihood. It is finite.
  [[nodiscard]] MODEWEAVE_SHARED double deviance(double observed, double expected) const {
    if (is_for_counts) return at_least(stored_deviance(observed, expected) + 2 * expected, 0);
    // Values with a dispersion may truly lie far below their mean. Odds may have no mean to speak
    // of.
    const double least =
        !has_dispersion || expected <= 0 ? loss.expected(1e4 * least_rate) * 1e-4 : 0;
    return at_least(loss.deviance(observed, loss.model_value(at_least(expected, least))), 0);
  }

  [[nodiscard]] MODEWEAVE_SHARED double of_value(double observed, double expected) const {
    const double distance =
        (is_likelihood ? std::sqrt(deviance(observed, expected)) : std::fabs(observed - expected)) /
        (is_likelihood && !has_dispersion ? 1 : at_least(noise, 1e-300));
    return distance > kLargestNumber<double> ? kLargestNumber<double> : distance;
  }

  [[nodiscard]] double of_event(double expected) const {
    return std::log(std::fabs(total) + least_rate) - std::log(at_least(expected, 0) + least_rate);
  }

  LossFunction loss;
  bool is_likelihood = false;
  bool is_for_counts = false;
  bool has_dispersion = false;
  double noise = 0;
  double total = 0;
  double least_rate = 0;  // Even a cell of zero has it.
};

}  // namespace modeweave::detail
