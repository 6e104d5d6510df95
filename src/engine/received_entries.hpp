#pragma once

#include "engine/team.hpp"
#include "sparse/entries.hpp"
#include "sparse/held_values.hpp"

namespace modeweave::detail {

// The entries that the processes send to this one. They travel in rounds, so that none holds much
// more than its shard.
class ReceivedEntries final : public EntrySource {
 public:
  // Gives each entry's process.
  using Owners = std::function<void(const Batch& entries, Index* owners)>;

  ReceivedEntries(EntrySource& own, const Owners& owners_of, Team& team);

  void read(std::uint64_t first, Batch& batch) const override;
  void forget(std::uint64_t begin, std::uint64_t end) override;

 private:
  struct Round {
    std::uint64_t first_entry;
    std::size_t entries;
    std::size_t forgotten;
    Buffer<Index> indices;  // Entry by entry.
    HeldValues values;
  };

  void exchange_round(const EntrySource& source, std::uint64_t begin, std::uint64_t end,
                      const Owners& owners_of, Team& team);

  std::vector<Round> rounds_;
};

}  // namespace modeweave::detail
