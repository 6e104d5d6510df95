#include "sparse/tiling.hpp"

#include <algorithm>
#include <numeric>

#include "core/threads.hpp"
#include "sparse/radix_sort.hpp"

namespace modeweave::detail {
namespace {

// With rows of 16 doubles, the stripes of three modes fit a 1 MB cache together.
constexpr std::size_t kNarrowestStripe = 2048;
// More tiles than this allows would leave too many blocks nearly empty.
constexpr double kNonzerosPerTile = 1024;
constexpr double kMaxTiles = 1 << 20;
// A row costs about as much as this many nonzeros, which keeps stripes of rare rows narrow.
constexpr std::uint64_t kRowWork = 4;

using Counts = Buffer<std::uint64_t>;

void sort_records(Buffer<Record<1>>& records, int threads) {
  Buffer<Record<1>> scratch(records.size());
  radix_sort<1>(records, scratch.data(), threads);
}

std::vector<Index> used_indices(const EntrySource& source, std::size_t mode, int threads) {
  Buffer<Record<1>> records(source.size);
  parallel_chunks(source.size, kEntryGrain, threads, [&](auto, auto begin, auto end) {
    source.scan(begin, end, [&](std::uint64_t first, const Batch& batch) {
      for (std::size_t i = 0; i < batch.count; ++i)
        records[first + i] = {{batch.index[mode][i]}, 0};
      return true;
    });
  });
  sort_records(records, threads);
  std::vector<Index> used(sum_equal_keys<1>(records));
  for (std::size_t i = 0; i < used.size(); ++i) used[i] = static_cast<Index>(records[i].key[0]);
  return used;
}

// For each level, the nonzeros in each of its lookup's slots.
std::vector<Counts> count_slots(const EntrySource& source, const std::vector<Level>& levels,
                                const std::vector<RowLookup>& lookups, int threads) {
  std::size_t slots = 0;
  for (const RowLookup& lookup : lookups) slots += lookup.rows.size();
  // Each part has its own counts, so they are kept few enough to be smaller than the input.
  const std::size_t parts =
      std::clamp<std::size_t>(source.size / (slots + 1), 1, static_cast<std::size_t>(threads));
  const std::size_t grain = ceil_div(source.size, parts);
  std::vector<std::vector<Counts>> counts(ceil_div(source.size, grain));
  parallel_chunks(source.size, grain, threads, [&](auto part, auto begin, auto end) {
    for (const RowLookup& lookup : lookups) counts[part].emplace_back(lookup.rows.size(), 0);
    source.scan(begin, end, [&](std::uint64_t, const Batch& batch) {
      for (std::size_t l = 0; l < levels.size(); ++l) {
        const Index* index = batch.index[levels[l].mode];
        std::uint64_t* tally = counts[part][l].data();
        const std::size_t count = batch.count;
        if (!lookups[l].used.empty()) {
          for (std::size_t i = 0; i < count; ++i) ++tally[lookups[l].slot(index[i])];
        } else if (!lookups[l].rows.empty()) {
          for (std::size_t i = 0; i < count; ++i) ++tally[index[i]];
        }
      }
      return true;
    });
  });
  for (std::size_t part = 1; part < counts.size(); ++part) {
    for (std::size_t l = 0; l < levels.size(); ++l) {
      std::ranges::transform(counts[0][l], counts[part][l], counts[0][l].begin(), std::plus{});
    }
  }
  return std::move(counts[0]);
}

// Numbers the used slots by falling count. Returns the work in each kStripeUnit rows.
Counts number_by_frequency(const Counts& counts, Level& level, RowLookup& lookup, int threads) {
  Buffer<Record<1>> ranking;
  ranking.reserve(counts.size());
  for (std::size_t slot = 0; slot < counts.size(); ++slot) {
    if (counts[slot] != 0) ranking.push_back({{~counts[slot]}, static_cast<double>(slot)});
  }
  sort_records(ranking, threads);
  const std::size_t rows = ranking.size();
  Buffer<Index> indices(rows + 32);
  Counts unit_work(ceil_div(rows, kStripeUnit), 0);
  for (std::size_t row = 0; row < rows; ++row) {
    const auto slot = static_cast<Index>(ranking[row].value);
    lookup.rows[slot] = static_cast<Index>(row);
    indices[row] = lookup.used.empty() ? slot : lookup.used[slot];
    unit_work[row / kStripeUnit] += ~ranking[row].key[0] + kRowWork;
  }
  const std::size_t size = packed_bytes(rows, level.index_width());
  Buffer<std::byte> packed(size + 32 * sizeof(Index));
  pack_fields(indices.data(), rows, level.index_width(), packed.data());
  level.numbering =
      SharedBytes::make(size, [&](auto* out) { std::copy_n(packed.data(), size, out); });
  level.stripe_starts = {0, static_cast<Index>(rows)};
  return unit_work;
}

// Each stripe is as narrow as it can be while holding `least_work`.
void cut_stripes(const Counts& unit_work, double least_work, Level& level) {
  const Index rows = level.rows();
  level.stripe_starts = {0};
  std::uint64_t held = 0;
  for (std::size_t unit = 1; unit < unit_work.size() && rows > kShortMode; ++unit) {
    held += unit_work[unit - 1];
    const auto row = static_cast<Index>(unit * kStripeUnit);
    if (row - level.stripe_starts.back() >= kNarrowestStripe &&
        static_cast<double>(held) >= least_work) {
      level.stripe_starts.push_back(row);
      held = 0;
    }
  }
  level.stripe_starts.push_back(rows);
}

}  // namespace

std::size_t RowLookup::slot(Index index) const {
  return static_cast<std::size_t>(std::ranges::lower_bound(used, index) - used.begin());
}

void RowLookup::to_rows(Index* indices, std::size_t count) const {
  if (!used.empty()) {
    for (std::size_t i = 0; i < count; ++i) indices[i] = rows[slot(indices[i])];
  } else if (!rows.empty()) {
    for (std::size_t i = 0; i < count; ++i) indices[i] = rows[indices[i]];
  }
}

std::vector<RowLookup> tile_levels(const EntrySource& source, std::vector<Level>& levels,
                                   int threads) {
  std::vector<RowLookup> lookups(levels.size());
  if (source.size == 0) return lookups;
  for (std::size_t l = 0; l < levels.size(); ++l) {
    const Index dimension = levels[l].dimension;
    if (dimension <= kShortMode) continue;
    const bool hypersparse = dimension > 4 * source.size;
    if (hypersparse) lookups[l].used = used_indices(source, levels[l].mode, threads);
    lookups[l].rows.resize(hypersparse ? lookups[l].used.size() : dimension);
  }
  std::vector<Counts> counts = count_slots(source, levels, lookups, threads);
  for (std::size_t l = 0; l < levels.size(); ++l) {
    if (counts[l].empty()) continue;
    counts[l] = number_by_frequency(counts[l], levels[l], lookups[l], threads);
  }
  const auto nnz = static_cast<double>(source.size);
  const double tile_budget = std::clamp(nnz / kNonzerosPerTile, 1.0, kMaxTiles);
  for (double least_work = nnz / 1024;; least_work *= 1.125) {
    double tiles = 1;
    for (std::size_t l = 0; l < levels.size(); ++l) {
      cut_stripes(counts[l], least_work, levels[l]);
      tiles *= static_cast<double>(levels[l].stripes());
    }
    if (tiles <= tile_budget) return lookups;
  }
}

}  // namespace modeweave::detail
