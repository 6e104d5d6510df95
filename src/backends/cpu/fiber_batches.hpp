// Cuts a tensor into batches that each hold whole fibers along one level.
//
// A fiber lies within the tiles that share the other levels' stripes. Such a group is cut into
// ranges of its leading levels, small enough for the cache where the traversal allows.
#pragma once

#include <vector>

#include "sparse/bitif.hpp"

namespace modeweave::detail {

// Where a nonzero lies along the leading level. If that is too short to cut finely, the next level
// supplies the low bits.
class Lead {
 public:
  Lead(const Bitif& tensor, std::size_t along);

  [[nodiscard]] Index position(Index coarse_row, Index fine_row) const {
    return coarse_row << fine_bits | (fine_row & fine_mask());
  }
  [[nodiscard]] Index fine_mask() const { return (Index{1} << fine_bits) - 1; }

  std::size_t coarse;
  std::size_t fine;
  unsigned fine_bits = 0;
};

struct FiberBatch {
  std::vector<std::size_t> blocks;  // They may hold other batches' nonzeros too.
  std::size_t nonzeros = 0;         // An estimate.
  // The box of rows that its fibers lie in, and their positions, with both ends included.
  std::array<Index, kMaxOrder> low{};
  std::array<Index, kMaxOrder> high{};
  Index first_position = 0;
  Index last_position = 0;
};

// Tile by tile.
std::vector<FiberBatch> plan_fiber_batches(const Bitif& tensor, std::size_t along, int threads);

}  // namespace modeweave::detail
