#include "core/errors.hpp"
#include "core/memory.hpp"
#include "mpi/partition.hpp"
#include "mpi/shares.hpp"
#include "sparse/build.hpp"

namespace modeweave::detail {
namespace {

constexpr std::size_t kRoundEntries = std::size_t{1} << 18;

// Entries as they travel: the indices, and then the value as two more words.
class Received final : public EntrySource {
 public:
  explicit Received(const EntrySource& like) : words_(like.shape.size() + 2) {
    shape = like.shape;
    dtype = like.dtype;
  }

  void exchange_round(const EntrySource& source, std::uint64_t begin, std::uint64_t end,
                      const Partition& partition, Team& team) {
    std::vector<Index> owners(end - begin);
    Team::Counts counts(team.size());
    source.scan(begin, end, [&](std::uint64_t first, const Batch& entries) {
      partition.owners(entries, &owners[first - begin]);
      return true;
    });
    for (const Index owner : owners) counts[owner] += words_;
    Team::Counts places(team.size());
    std::exclusive_scan(counts.begin(), counts.end(), places.begin(), std::size_t{0});
    Buffer<Index> out(owners.size() * words_);
    source.scan(begin, end, [&](std::uint64_t first, const Batch& entries) {
      for (std::size_t i = 0; i < entries.count; ++i) {
        std::size_t& place = places[owners[first - begin + i]];
        for (std::size_t mode = 0; mode < shape.size(); ++mode)
          out[place++] = entries.index[mode][i];
        std::memcpy(&out[std::exchange(place, place + 2)], &entries.value[i], sizeof(double));
      }
      return true;
    });
    const Team::Counts in_counts = team.exchange_counts(counts);
    Buffer<Index> in(std::reduce(in_counts.begin(), in_counts.end()));
    team.exchange(out.data(), counts, in.data(), in_counts);
    const std::size_t entries = in.size() / words_;
    if (entries != 0)
      rounds_.push_back({std::exchange(size, size + entries), entries, 0, std::move(in)});
  }

  void read(std::uint64_t first, Batch& batch) const override {
    for (std::size_t filled = 0; filled < batch.count;) {
      const Round& round = rounds_[piece_holding(rounds_, first + filled)];
      for (std::size_t i = first + filled - round.first_entry;
           i < round.entries && filled < batch.count; ++i, ++filled) {
        const Index* entry = &round.words[i * words_];
        for (std::size_t mode = 0; mode < shape.size(); ++mode)
          batch.index[mode][filled] = *entry++;
        std::memcpy(&batch.value[filled], entry, sizeof(double));
      }
    }
  }

  void forget(std::uint64_t begin, std::uint64_t end) override {
    forget_pieces(rounds_, begin, end, [](Round& round) { release(round.words); });
  }

 private:
  struct Round {
    std::uint64_t first_entry;
    std::size_t entries;
    std::size_t forgotten;
    Buffer<Index> words;
  };

  std::size_t words_;
  std::vector<Round> rounds_;
};

}  // namespace

Bitif redistribute(EntrySource& source, const BuildOptions& options, Team& team) {
  const Partition partition(source, team.size(), team);
  Received received(source);
  const std::uint64_t most = std::ranges::max(team.gather_one(source.size));
  for (std::uint64_t first = 0; first < most; first += kRoundEntries) {
    const std::uint64_t begin = std::min(first, source.size);
    const std::uint64_t end = std::min(first + kRoundEntries, source.size);
    received.exchange_round(source, begin, end, partition, team);
    source.forget(begin, end);
  }
  try {
    return build(received, options);
  } catch (const EntryError& error) {
    // Its line is known only to the process that read it.
    if (options.duplicates != Duplicates::error) refuse(error.cause());
    Batch cell;
    cell.count = 1;
    received.read(error.entry(), cell);
    std::string indices;
    for (std::size_t mode = 0; mode < source.shape.size(); ++mode)
      indices += concat(' ', cell.index[mode][0]);
    refuse("the entry with 0-based indices", indices, ": ", error.cause());
  }
}

}  // namespace modeweave::detail
