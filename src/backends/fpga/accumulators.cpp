#include "backends/fpga/accumulators.hpp"

#include <algorithm>

namespace modeweave::detail::fpga {

std::vector<Turn> take_turns(std::span<const std::uint32_t> order, std::span<const Index> outputs,
                             std::size_t links) {
  // A long run would fall behind the rows that are on chip, and at the end would leave accumulators
  // idle.
  constexpr std::size_t kLongestRun = 64;
  struct Accumulator {
    std::size_t next = 0, end = 0;
    std::uint32_t link = 0;
  } accumulators[kAccumulators];
  std::vector<Turn> turns;
  turns.reserve(order.size() * links + kLongestRun);
  std::size_t runs = 0;
  std::size_t finished = 0;
  for (std::size_t taken = 0, s = 0; taken < order.size() || finished < runs;
       s = s + 1 == kAccumulators ? 0 : s + 1) {
    Accumulator& accumulator = accumulators[s];
    Turn& turn = turns.emplace_back();
    if (accumulator.next == accumulator.end) {
      if (taken == order.size()) continue;
      const std::size_t most =
          std::clamp<std::size_t>((order.size() - taken) / kAccumulators, 1, kLongestRun);
      accumulator.next = taken++;
      while (taken < order.size() && taken - accumulator.next < most &&
             outputs[order[taken]] == outputs[order[accumulator.next]])
        ++taken;
      accumulator.end = taken;
      turn.flags = kBeginsRow;
      ++runs;
    }
    turn.nonzero = order[accumulator.next];
    turn.link = accumulator.link;
    if (accumulator.link != 0) turn.flags |= kTakesCarry;
    if (++accumulator.link < links) continue;
    accumulator.link = 0;
    turn.flags |= kAdds;
    if (++accumulator.next < accumulator.end) continue;
    turn.flags |= kEndsRow;
    ++finished;
  }
  for (; runs % kBurstWords != 0; ++runs) turns.push_back({.flags = kBeginsRow | kEndsRow});
  return turns;
}

}  // namespace modeweave::detail::fpga
