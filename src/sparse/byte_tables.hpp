#pragma once

#include <cstdint>

namespace modeweave::detail {

// For each byte of a plane, eight small numbers.
struct ByteTables {
  std::uint8_t changes_so_far[256][8];  // At each bit, the set bits from bit 1 up to it.
  std::uint8_t set_bits[256][8];

  consteval ByteTables() : changes_so_far{}, set_bits{} {
    for (unsigned byte = 0; byte < 256; ++byte) {
      unsigned seen = 0;
      for (std::uint8_t bit = 0; bit < 8; ++bit) {
        if ((byte >> bit & 1U) != 0) set_bits[byte][seen++] = bit;
        changes_so_far[byte][bit] = static_cast<std::uint8_t>(seen - (byte & 1U));
      }
    }
  }
};
inline constexpr ByteTables kByteTables;

}  // namespace modeweave::detail
