// Values that wait to be encoded. Small counts, the usual case, take a quarter of the room.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <variant>

#include "modeweave/matrix.hpp"

namespace modeweave::detail {

using HeldValues = std::variant<Buffer<double>, Buffer<std::uint16_t>>;

inline HeldValues hold_values(Buffer<double> values) {
  const auto is_small_count = [](double value) {
    return !std::signbit(value) && value <= UINT16_MAX &&
           static_cast<std::uint16_t>(value) == value;
  };
  if (!std::ranges::all_of(values, is_small_count)) return values;
  return Buffer<std::uint16_t>(values.begin(), values.end());
}

}  // namespace modeweave::detail
