// As constants, since a device may not call numeric_limits.
#pragma once

#include <limits>

namespace modeweave::detail {

template <class T>
inline constexpr double kLeastDivisor = 1e6 * std::numeric_limits<T>::min();
template <class T>
inline constexpr double kLargestNumber = std::numeric_limits<T>::max();

}  // namespace modeweave::detail
