#include "backends/fpga/strands.hpp"

#include <algorithm>

namespace modeweave::detail::fpga {

std::vector<Turn> take_turns(std::span<const std::uint32_t> order, std::span<const Index> outputs,
                             std::size_t links) {
  // A long run would fall behind the rows that are on chip, and at the end would leave strands
  // idle.
  constexpr std::size_t kLongestRun = 64;
  struct Strand {
    std::size_t next = 0, end = 0;
    std::uint32_t link = 0;
  } strands[kStrands];
  std::vector<Turn> turns;
  turns.reserve(order.size() * links + kLongestRun);
  std::size_t runs = 0;
  std::size_t finished = 0;
  for (std::size_t taken = 0, s = 0; taken < order.size() || finished < runs;
       s = s + 1 == kStrands ? 0 : s + 1) {
    Strand& strand = strands[s];
    Turn& turn = turns.emplace_back();
    if (strand.next == strand.end) {
      if (taken == order.size()) continue;
      const std::size_t most =
          std::clamp<std::size_t>((order.size() - taken) / kStrands, 1, kLongestRun);
      strand.next = taken++;
      while (taken < order.size() && taken - strand.next < most &&
             outputs[order[taken]] == outputs[order[strand.next]])
        ++taken;
      strand.end = taken;
      turn.flags = kBeginsRow;
      ++runs;
    }
    turn.nonzero = order[strand.next];
    turn.link = strand.link;
    if (strand.link != 0) turn.flags |= kTakesCarry;
    if (++strand.link < links) continue;
    strand.link = 0;
    turn.flags |= kAdds;
    if (++strand.next < strand.end) continue;
    turn.flags |= kEndsRow;
    ++finished;
  }
  for (; runs % kBurstWords != 0; ++runs) turns.push_back({.flags = kBeginsRow | kEndsRow});
  return turns;
}

}  // namespace modeweave::detail::fpga
