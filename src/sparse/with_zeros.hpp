#pragma once

#include "sparse/entries.hpp"

namespace modeweave::detail {

// A tensor's entries, and then a zero for each of the cells [begin, end), counted with the last
// mode fastest. Built with repeats summed, it stores those cells too.
class WithZeros final : public EntrySource {
 public:
  WithZeros(const Bitif& tensor, std::uint64_t begin, std::uint64_t end);
  void read(std::uint64_t first, Batch& batch) const override;

 private:
  BitifSource stored_;
  std::uint64_t begin_;
};

}  // namespace modeweave::detail
