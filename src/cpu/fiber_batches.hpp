// Cuts a tensor into batches that each hold whole fibers along one level.
//
// A fiber lies within the tiles that share the other levels' stripes. Such a group is cut into
// ranges of its leading level, small enough for the cache where the traversal allows.
#pragma once

#include <vector>

#include "sparse/bitif.hpp"

namespace modeweave::detail {

struct FiberBatch {
  std::vector<std::size_t> blocks;  // They may hold other batches' nonzeros too.
  std::size_t nonzeros = 0;         // An estimate.
  // The box of rows that its fibers lie in, with both ends included.
  std::array<Index, kMaxOrder> low{};
  std::array<Index, kMaxOrder> high{};
};

// The level that batches are cut along.
inline std::size_t leading_level(std::size_t along) { return along == 0 ? 1 : 0; }

// Tile by tile.
std::vector<FiberBatch> plan_fiber_batches(const Bitif& tensor, std::size_t along, int threads);

}  // namespace modeweave::detail
