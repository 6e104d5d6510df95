// The ends of a type's range are constants here, since a device may not call numeric_limits.
#pragma once

#include <limits>

#include "core/host_device.hpp"

namespace modeweave::detail {

template <class T>
inline constexpr double kLeastDivisor = 1e6 * std::numeric_limits<T>::min();
template <class T>
inline constexpr double kLargestNumber = std::numeric_limits<T>::max();

MODEWEAVE_SHARED double at_least(double number, double least) {
  return number < least ? least : number;
}

}  // namespace modeweave::detail
