// The negative binomial law, for counts that vary more than Poisson's.
#pragma once

#include <span>

#include "modeweave/scoring.hpp"

namespace modeweave::detail {

void check_counts(std::span<const double> counts, std::size_t cells);

// The most likely for counts that were seen only if they were not zero. A few wild ones do not sway
// it. Too few counts give none. With a guess, it looks only near that, and at fewer counts.
Overdispersion likeliest_spread(std::span<const double> counts, std::span<const double> means,
                                std::optional<Overdispersion> guess = {});

// Minus the log of the chance of this count or a greater one.
double count_surprise(Overdispersion spread, double count, double mean);

inline constexpr std::size_t kLeastCountsForOverdispersion = 20;

}  // namespace modeweave::detail
