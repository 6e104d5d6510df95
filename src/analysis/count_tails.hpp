// The negative binomial law, for counts that vary more than Poisson's.
#pragma once

#include <span>

namespace modeweave::detail {

// A count of mean m has the variance m + clumping m + drift m^2. Events that come in clumps give
// the first, and a rate that varies gives the second.
struct Overdispersion {
  double clumping = 0;
  double drift = 0;

  // The most likely for counts that were seen only if they were not zero. A few wild ones do not
  // sway it. Too few counts give none.
  static Overdispersion of(std::span<const double> counts, std::span<const double> means);

  // The log of the chance of this count or a greater one.
  [[nodiscard]] double log_tail(double count, double mean) const;
};

inline constexpr std::size_t kLeastCountsForOverdispersion = 20;

}  // namespace modeweave::detail
