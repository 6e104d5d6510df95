#pragma once

#include <functional>

#include "sparse/bitif.hpp"

namespace modeweave::detail {

// Gets a block's entries, with one array of indices a mode. It sets keep[i] for each, and may
// change the values.
using Selector = std::function<void(Batch& entries, bool* keep)>;

// Some of a tensor's nonzeros, in the same order and numbering, so nothing is sorted.
Bitif select(const Bitif& tensor, int threads, const Selector& selector);

// The same for any order of modes in storage.
std::uint64_t cell_hash(const Batch& entries, std::size_t order, std::size_t entry,
                        std::uint64_t seed);

struct SplitTensor {
  Bitif kept;
  Bitif held_out;
};

// Holds out each stored cell with this probability.
SplitTensor hold_out(const Bitif& tensor, double share, std::uint64_t seed, int threads);

// The same for each of the events that the values count. Both sides of Poisson counts are Poisson.
SplitTensor hold_out_events(const Bitif& tensor, double share, std::uint64_t seed, int threads);

}  // namespace modeweave::detail
