#pragma once

#include <span>
#include <vector>

#include "backends/fpga/image.hpp"
#include "modeweave/matrix.hpp"

namespace modeweave::detail::fpga {

// One record, before it has slots.
struct Turn {
  static constexpr std::uint32_t kRest = UINT32_MAX;

  std::uint32_t nonzero = kRest;
  std::uint32_t link = 0;  // Which pair of the nonzero's factors.
  std::uint32_t flags = 0;
};

// Deals out the nonzeros in this order. An accumulator takes a run that has one output row, and
// gives each nonzero `links` turns. The sums fill whole bursts, with bubbles at the end if need be.
std::vector<Turn> take_turns(std::span<const std::uint32_t> order, std::span<const Index> outputs,
                             std::size_t links);

}  // namespace modeweave::detail::fpga
