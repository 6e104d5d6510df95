#include "backends/cpu/fibers/tasks.hpp"

#include <map>
#include <numeric>

#include "core/threads.hpp"

namespace modeweave::detail {
namespace {

// A batch and its hash table stay near a core, in about 1 MB.
constexpr std::size_t kBatchNonzeros = 24576;
constexpr std::size_t kMostDenseKeys = 1 << 18;
constexpr std::size_t kDenseKeysANonzero = 4;
constexpr unsigned kMostCellBits = 20;

using Corner = std::array<Index, kMaxOrder>;

FiberKey key_for(const Bitif& tensor, const FiberSource& source, const Corner& stripes) {
  FiberKey key{{}, 0, 1, 1};
  unsigned used = 0;
  for (std::size_t l = 0; l < tensor.order(); ++l) {
    if (source.is_summed[l]) continue;
    const Index rows = tensor.levels[l].stripe_rows(stripes[l]);
    const unsigned bits = std::max(1U, bits_for(rows));
    used += bits;
    if (used > 32) {
      used = bits;
      ++key.words;
    }
    for (FiberKey::Field& earlier : std::span(key.fields, key.size))
      earlier.shift += earlier.word + 1 == key.words ? bits : 0;
    if (key.words == 1) key.end = ((key.end - 1) << bits) + rows;
    key.fields[key.size++] = {l, key.words - 1, 0, bits,
                              tensor.levels[l].stripe_starts[stripes[l]]};
  }
  return key;
}

// Each has one batch so far.
std::vector<FiberGroup> groups_of(const Bitif& tensor, const FiberSource& source) {
  constexpr std::size_t kAhead = 8;
  std::map<Corner, std::size_t> numbers;
  std::vector<FiberGroup> groups;
  Corner stripes{};
  std::size_t number = 0;
  for (std::size_t b = 0; b < tensor.blocks(); ++b) {
    __builtin_prefetch(tensor.block_data(std::min(b + kAhead, tensor.blocks())));
    const BlockReader block = tensor.block(b);
    bool has_moved = b == 0;
    for (std::size_t l = 0; l < tensor.order(); ++l) {
      const Level& level = tensor.levels[l];
      const Index row = block.level(l).first;
      if (source.is_summed[l] ||
          row - level.stripe_starts[stripes[l]] < level.stripe_rows(stripes[l]))
        continue;
      stripes[l] = static_cast<Index>(level.stripe_of(row));
      has_moved = true;
    }
    if (has_moved) number = numbers.try_emplace(stripes, groups.size()).first->second;
    if (number == groups.size()) {
      const FiberKey key = key_for(tensor, source, stripes);
      groups.push_back({key, {}, {0, key.end}, {0}, 0, {}});
    }
    groups[number].visits.push_back({b});
    groups[number].estimates[0] += block.count();
  }
  return groups;
}

// Cuts fall between cells, which are equal ranges of keys. One key of each block tells how full
// they are.
void cut_batches(const Bitif& tensor, const std::vector<Reach>& reaches, FiberGroup& whole) {
  FiberGroup cut{whole.key, whole.visits, {0}, {0}, whole.cell_bits, {}};
  const auto last_key = static_cast<std::uint32_t>(whole.key.end - 1);
  std::vector<std::pair<std::uint32_t, std::size_t>> samples;
  samples.reserve(whole.visits.size());
  for (const FiberGroup::Visit& visit : whole.visits)
    samples.emplace_back(reaches[visit.block].sample >> cut.cell_bits,
                         tensor.block(visit.block).count());
  std::ranges::sort(samples);
  std::uint32_t last_cell = 0;
  for (const auto& [cell, count] : samples) {
    if (std::exchange(last_cell, cell) != cell && cut.estimates.back() >= kBatchNonzeros) {
      cut.batch_by_cell.resize(cell, static_cast<std::uint32_t>(cut.batches() - 1));
      cut.cuts.push_back(cell << cut.cell_bits);
      cut.estimates.push_back(0);
    }
    cut.estimates.back() += count;
  }
  cut.batch_by_cell.resize(std::size_t{last_key >> cut.cell_bits} + 1,
                           static_cast<std::uint32_t>(cut.batches() - 1));
  cut.cuts.push_back(whole.key.end);
  std::size_t straddling = 0;
  for (FiberGroup::Visit& visit : cut.visits) {
    visit.first_batch = cut.batch_of(reaches[visit.block].low);
    visit.last_batch = cut.batch_of(std::min(reaches[visit.block].high, last_key));
    straddling += visit.first_batch != visit.last_batch ? 1 : 0;
  }
  // Dealing out most blocks' nonzeros would cost more than adding them where they belong.
  if (2 * straddling > cut.visits.size() && whole.is_dense(0)) return;
  std::ranges::stable_sort(cut.visits, {}, &FiberGroup::Visit::first_batch);
  whole = std::move(cut);
}

// Where about `count` tasks of equal work begin, and then the end.
std::vector<std::size_t> task_starts(const FiberGroup& group, std::size_t nonzeros,
                                     std::size_t count) {
  std::vector<std::size_t> starts = {0};
  for (std::size_t batch = 1, before = 0; batch < group.batches(); ++batch) {
    before += group.estimates[batch - 1];
    if (before * count >= nonzeros * starts.size()) starts.push_back(batch);
  }
  starts.push_back(group.batches());
  return starts;
}

// A block is decoded by each task that it reaches into.
std::size_t decodings(const FiberGroup& group, const std::vector<std::size_t>& starts) {
  std::size_t total = 0;
  for (const FiberGroup::Visit& visit : group.visits) {
    total += 1 + static_cast<std::size_t>(std::ranges::upper_bound(starts, visit.last_batch) -
                                          std::ranges::upper_bound(starts, visit.first_batch));
  }
  return total;
}

}  // namespace

bool FiberGroup::is_dense(std::size_t batch) const {
  const std::uint64_t keys = cuts[batch + 1] - cuts[batch];
  return key.words == 1 && keys <= std::min(kMostDenseKeys, kDenseKeysANonzero * estimates[batch]);
}

FiberTasks::FiberTasks(const Bitif& tensor, const FiberSource& source, int threads)
    : groups(groups_of(tensor, source)) {
  std::vector<FiberGroup*> large;
  std::vector<std::pair<const FiberGroup*, std::size_t>> blocks;
  for (FiberGroup& group : groups) {
    if (group.estimates[0] <= kBatchNonzeros * 3 / 2) continue;
    const unsigned bits = bits_for(group.key.end);
    group.cell_bits = bits - std::min({bits, bits_for(group.estimates[0] / 32), kMostCellBits});
    large.push_back(&group);
    for (const FiberGroup::Visit& visit : group.visits) blocks.emplace_back(&group, visit.block);
  }
  std::vector<Reach> reaches(tensor.blocks());
  const auto reach = fiber_kernels().reach;
  parallel_chunks(blocks.size(), 1024, threads, [&](auto, auto begin, auto end) {
    for (const auto& [group, b] : std::span(blocks).subspan(begin, end - begin))
      reaches[b] = reach(tensor.block_data(b), tensor.order(), group->key, group->cell_bits);
  });
  parallel_for(large.size(), threads,
               [&](std::size_t g, std::size_t) { cut_batches(tensor, reaches, *large[g]); });

  const std::size_t share = ceil_div(tensor.nnz, static_cast<std::size_t>(threads));
  const std::size_t small = std::clamp<std::size_t>(share / 4, kBatchNonzeros, 8 * kBatchNonzeros);
  for (std::size_t g = 0; g < groups.size(); ++g) {
    const FiberGroup& group = groups[g];
    const std::size_t nonzeros = std::reduce(group.estimates.begin(), group.estimates.end());
    const std::size_t fewest = ceil_div(nonzeros, share);
    std::size_t count = threads == 1 ? 1 : std::max(fewest, nonzeros / small);
    while (count > fewest &&
           decodings(group, task_starts(group, nonzeros, count)) > group.visits.size() * 9 / 8)
      count = std::max(fewest, count / 2);
    const std::vector<std::size_t> starts = task_starts(group, nonzeros, count);
    for (std::size_t t = 1; t < starts.size(); ++t) tasks.push_back({g, starts[t - 1], starts[t]});
    batches += group.batches();
  }
}

}  // namespace modeweave::detail
