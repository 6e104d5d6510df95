#pragma once

#include <span>
#include <vector>

#include "backends/fpga/image.hpp"

namespace modeweave::detail::fpga {

// A nonzero, by its stripes of B and C and its rows within its tile.
struct Entry {
  std::uint32_t b_stripe, c_stripe;
  std::uint16_t i, j, k;
  std::uint32_t value;

  auto operator<=>(const Entry&) const = default;
};

// Appends one tile's records. Its entries are sorted. `started` marks the rows that earlier tiles
// have added to, and gains this tile's.
void encode_records(std::span<const Entry> entries, std::vector<bool>& started,
                    std::vector<Word>& out);

}  // namespace modeweave::detail::fpga
