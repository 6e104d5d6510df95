#pragma once

#include "sparse/bitif.hpp"

namespace modeweave::bench {

// What the engine's real schedules give each of many threads in a CP iteration at rank 16.
struct Balance {
  double work;            // The busiest thread's work over the mean, summed over phases and modes.
  double worst_mode;      // The same for the mode where it is highest.
  double longest_copies;  // Private rows of the longest mode, in whole factors.
};

Balance count_balance(const detail::Bitif& tensor, int threads);

}  // namespace modeweave::bench
