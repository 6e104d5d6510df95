// Random numbers that depend on their place alone, so that no division of work changes them.
#pragma once

#include <cstdint>

namespace modeweave::detail {

// One step of SplitMix64.
constexpr std::uint64_t mix(std::uint64_t state) {
  state += 0x9E3779B97F4A7C15U;
  state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9U;
  state = (state ^ state >> 27) * 0x94D049BB133111EBU;
  return state ^ state >> 31;
}

// In [0, 1).
constexpr double uniform(std::uint64_t state) {
  return static_cast<double>(mix(state) >> 11) * 0x1p-53;
}

}  // namespace modeweave::detail
