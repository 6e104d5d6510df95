#include "engine/received_entries.hpp"

#include "core/memory.hpp"

namespace modeweave::detail {

ReceivedEntries::ReceivedEntries(EntrySource& own, const Owners& owners_of, Team& team) {
  constexpr std::size_t kRoundEntries = std::size_t{1} << 18;
  shape = own.shape;
  dtype = own.dtype;
  const std::uint64_t most = std::ranges::max(team.gather_one(own.size));
  for (std::uint64_t first = 0; first < most; first += kRoundEntries) {
    const std::uint64_t begin = std::min(first, own.size);
    const std::uint64_t end = std::min(first + kRoundEntries, own.size);
    exchange_round(own, begin, end, owners_of, team);
    own.forget(begin, end);
  }
}

void ReceivedEntries::exchange_round(const EntrySource& source, std::uint64_t begin,
                                     std::uint64_t end, const Owners& owners_of, Team& team) {
  std::vector<Index> owners(end - begin);
  Team::Counts counts(team.size());
  source.scan(begin, end, [&](std::uint64_t first, const Batch& entries) {
    owners_of(entries, &owners[first - begin]);
    return true;
  });
  for (const Index owner : owners) ++counts[owner];
  Team::Counts places(team.size());
  std::exclusive_scan(counts.begin(), counts.end(), places.begin(), std::size_t{0});
  const std::size_t order = shape.size();
  Buffer<Index> out_indices(owners.size() * order);
  Buffer<double> out_values(owners.size());
  source.scan(begin, end, [&](std::uint64_t first, const Batch& entries) {
    for (std::size_t i = 0; i < entries.count; ++i) {
      const std::size_t place = places[owners[first - begin + i]]++;
      for (std::size_t mode = 0; mode < order; ++mode)
        out_indices[place * order + mode] = entries.index[mode][i];
      out_values[place] = entries.value[i];
    }
    return true;
  });
  const Team::Counts in_counts = team.exchange_counts(counts);
  const std::size_t entries = std::reduce(in_counts.begin(), in_counts.end());
  Buffer<Index> indices(entries * order);
  Buffer<double> values(entries);
  team.exchange(out_indices.data(), counts, indices.data(), in_counts, order);
  team.exchange(out_values.data(), counts, values.data(), in_counts);
  if (entries == 0) return;
  rounds_.push_back({std::exchange(size, size + entries), entries, 0, std::move(indices),
                     hold_values(std::move(values))});
}

void ReceivedEntries::read(std::uint64_t first, Batch& batch) const {
  const auto copy = [&](const Round& round, std::size_t skip, std::size_t taken,
                        std::size_t filled) {
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      for (std::size_t i = 0; i < taken; ++i)
        batch.index[mode][filled + i] = round.indices[(skip + i) * shape.size() + mode];
    }
    std::visit([&](const auto& values) { std::copy_n(&values[skip], taken, batch.value + filled); },
               round.values);
  };
  visit_pieces(rounds_, first, first + batch.count, copy);
}

void ReceivedEntries::forget(std::uint64_t begin, std::uint64_t end) {
  forget_pieces(rounds_, begin, end, [](Round& round) {
    release(round.indices);
    round.values = {};
  });
}

}  // namespace modeweave::detail
