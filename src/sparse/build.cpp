#include "sparse/build.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/threads.hpp"
#include "sparse/block_stream.hpp"
#include "sparse/build_steps.hpp"

namespace modeweave::detail {
namespace {

bool strictly_ascends(const LevelArrays& indices, std::size_t order, std::size_t count) {
  return vectorized([&indices, order, count] {
    alignas(64) Index not_above[kBlockCapacity];
    std::fill_n(not_above, count, 1);
    for (std::size_t l = order; l-- > 0;) {
      const Index* const index = indices[l];
#pragma omp simd
      for (std::size_t i = 1; i < count; ++i) {
        not_above[i - 1] =
            (Index{index[i] == index[i - 1]} & not_above[i - 1]) | Index{index[i] < index[i - 1]};
      }
    }
    return std::accumulate(not_above, not_above + count - 1, Index{0}, std::bit_or{}) == 0;
  });
}

// Encodes in one pass, or returns false at the first entry out of lexicographic order.
bool encode_if_ordered(const EntrySource& source, int threads, Bitif& tensor) {
  using Cell = std::array<Index, kMaxOrder>;
  BlockStream stream(ceil_div(source.size, kEntryGrain), tensor.order(), source.size, 1);
  std::atomic<bool> ordered = true;
  const auto encode_chunk = [&](std::size_t begin, std::size_t end, BlockRun& run) {
    Cell previous{};
    const auto cell_at = [&](const Batch& batch, std::size_t i) {
      Cell cell{};
      for (std::size_t l = 0; l < tensor.order(); ++l)
        cell[l] = batch.index[tensor.levels[l].mode][i];
      return cell;
    };
    const auto encode = [&](std::uint64_t first, const Batch& batch) {
      if (first >= begin) {
        LevelArrays indices{};
        for (std::size_t l = 0; l < tensor.order(); ++l)
          indices[l] = batch.index[tensor.levels[l].mode];
        if (first != 0 && cell_at(batch, 0) <= previous) return false;
        if (!strictly_ascends(indices, tensor.order(), batch.count)) return false;
        run.append(indices, tensor.order(), {batch.value, batch.count}, tensor.dtype);
      }
      previous = cell_at(batch, batch.count - 1);
      return true;
    };
    if (!ordered) return;
    if (begin != 0) source.scan(begin - 1, begin, encode);
    if (!source.scan(begin, end, encode)) ordered = false;
  };
  parallel_chunks(source.size, kEntryGrain, threads, [&](auto chunk, auto begin, auto end) {
    stream.write(chunk, [&](BlockRun& run) { encode_chunk(begin, end, run); });
  });
  if (ordered) stream.finish(tensor, threads);
  return ordered;
}

template <std::size_t Words>
std::size_t average_equal_keys(std::span<Record<Words>> records) {
  std::size_t kept = 0;
  for (std::size_t begin = 0, end = 0; begin < records.size(); begin = end) {
    long double sum = 0;  // Wide enough that values whose mean is finite do not overflow.
    for (; end < records.size() && key_equal(records[end].key, records[begin].key); ++end) {
      sum += records[end].value;
    }
    records[kept] = records[begin];
    if (end - begin > 1) records[kept].value = static_cast<double>(sum / (end - begin));
    ++kept;
  }
  return kept;
}

template <std::size_t Words, class Keys>
void sort_and_encode(EntrySource& source, const Keys& keys, Duplicates duplicates, int threads,
                     Bitif& tensor) {
  Buffer<Record<Words>> records =
      sort_entries<Words>(source, keys, duplicates == Duplicates::error, threads);
  if (duplicates == Duplicates::error) {
    const auto repeated =
        std::ranges::adjacent_find(records, key_equal<Words>, &Record<Words>::key);
    if (repeated != records.end()) refuse_duplicate<Words>(source, keys, repeated->key);
  }

  std::vector<std::size_t> cuts = {0};
  while (cuts.back() < records.size()) {
    std::size_t cut = std::min(cuts.back() + kEntryGrain, records.size());
    while (cut < records.size() && key_equal(records[cut].key, records[cut - 1].key)) ++cut;
    cuts.push_back(cut);
  }
  std::vector<BlockRun> runs(cuts.size() - 1);
  parallel_for(runs.size(), threads, [&](std::size_t run, std::size_t /*worker*/) {
    const auto part = std::span(records).subspan(cuts[run], cuts[run + 1] - cuts[run]);
    const std::size_t distinct =
        duplicates == Duplicates::mean ? average_equal_keys(part) : sum_equal_keys(part);
    encode_sorted<Words>(part.first(distinct), keys, tensor, runs[run]);
  });
  release(records);
  tensor.set_blocks(runs, threads);
}

}  // namespace

Bitif choose_layout(const EntrySource& source, const BuildOptions& options) {
  Bitif tensor;
  tensor.shape = source.shape;
  tensor.dtype = source.dtype;
  tensor.traversal = options.traversal;
  const bool automatic = options.traversal == Traversal::automatic;
  if (automatic) {
    const bool all_short = std::ranges::max(source.shape) <= kShortMode;
    tensor.traversal = all_short ? Traversal::lexicographic : Traversal::tiled;
  }
  ModeOrder modes = options.mode_order;
  if (modes.empty()) {
    // Short modes first make the longest runs of shared indices.
    modes = automatic || options.traversal == Traversal::tiled ? shortest_first(source.shape)
                                                               : natural_order(source.shape.size());
  }
  check_mode_order(modes, source.shape.size());
  for (const std::size_t mode : modes) {
    tensor.levels.push_back(Level::whole(mode, source.shape[mode]));
  }
  return tensor;
}

Bitif build(EntrySource& source, const BuildOptions& options) {
  check_shape(source.shape);
  const int threads = resolve_threads(options.threads);
  Bitif tensor = choose_layout(source, options);
  if (tensor.traversal == Traversal::lexicographic && encode_if_ordered(source, threads, tensor))
    return tensor;
  with_keys(source, tensor, threads, [&]<std::size_t Words>(const auto& keys) {
    sort_and_encode<Words>(source, keys, options.duplicates, threads, tensor);
  });
  return tensor;
}

}  // namespace modeweave::detail
