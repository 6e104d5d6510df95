// The tiled traversal's levels. Long modes are renumbered from the most used index to the least,
// which drops empty slices and gathers the busy rows, and are then cut into stripes.
#pragma once

#include <vector>

#include "sparse/bitif.hpp"
#include "sparse/entries.hpp"

namespace modeweave::detail {

// A mode this short stays in cache whole, so it keeps its numbering and is one stripe.
inline constexpr Index kShortMode = 4096;
// Stripes begin at multiples of this.
inline constexpr Index kStripeUnit = 256;

// The inverse of a level's numbering, needed only while building.
struct RowLookup {
  // The used indices, ascending, if the mode is too sparse for a table over all its indices.
  std::vector<Index> used;
  // The row of each index, or of each of `used`. Empty if rows are indices.
  Buffer<Index> rows;

  [[nodiscard]] std::size_t slot(Index index) const;
  void to_rows(Index* indices, std::size_t count) const;
};

// Renumbers and stripes the long ones among `levels`. Returns one lookup a level.
std::vector<RowLookup> tile_levels(const EntrySource& source, std::vector<Level>& levels,
                                   int threads);

}  // namespace modeweave::detail
