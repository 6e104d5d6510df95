// Cuts a tensor into batches that each hold whole fibers.
//
// A fiber lies within the tiles that share the kept levels' stripes. Such a group is cut into
// ranges of keys that fit the cache. Nothing here assumes that the blocks are in any order.
#pragma once

#include <vector>

#include "backends/cpu/fibers/kernels.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

struct FiberGroup {
  struct Visit {
    std::size_t block;
    std::uint32_t first_batch = 0;
    std::uint32_t last_batch = 0;
  };

  [[nodiscard]] std::size_t batches() const { return estimates.size(); }
  [[nodiscard]] std::uint32_t batch_of(std::uint32_t word) const {
    return batch_by_cell[word >> cell_bits];
  }
  // Whether a batch has so few possible keys that an array may hold a sum for each.
  [[nodiscard]] bool is_dense(std::size_t batch) const;

  FiberKey key;
  std::vector<Visit> visits;           // By their first batch.
  std::vector<std::uint64_t> cuts;     // Word 0 at each batch's start, and then at the end.
  std::vector<std::size_t> estimates;  // Of each batch's nonzeros.
  unsigned cell_bits = 0;
  std::vector<std::uint32_t> batch_by_cell;
};

// Consecutive batches of one group, for one thread.
struct FiberTask {
  std::size_t group;
  std::size_t first_batch;
  std::size_t end_batch;
};

// The batches do not depend on the thread count, and so neither does any result.
struct FiberTasks {
  FiberTasks(const Bitif& tensor, const FiberSource& source, int threads);

  std::vector<FiberGroup> groups;
  std::vector<FiberTask> tasks;
  std::size_t batches = 0;
};

}  // namespace modeweave::detail
