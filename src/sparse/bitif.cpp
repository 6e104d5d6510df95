#include "sparse/bitif.hpp"

#include <algorithm>

#include "core/memory.hpp"
#include "core/threads.hpp"

namespace modeweave::detail {

std::size_t Level::stripe_of(Index row) const {
  const auto after = std::ranges::upper_bound(stripe_starts, row);
  return static_cast<std::size_t>(after - stripe_starts.begin()) - 1;
}

Buffer<Index> Level::indices() const {
  Buffer<Index> all(numbering.size == 0 ? 0 : rows());
  for (std::size_t row = 0; row < all.size(); ++row) all[row] = index_of(row);
  return all;
}

std::size_t Bitif::level_of(std::size_t mode) const {
  return static_cast<std::size_t>(std::ranges::find(levels, mode, &Level::mode) - levels.begin());
}

std::uint64_t Bitif::nbytes() const {
  std::uint64_t total = sizeof(Bitif) + stream.size + kBlockOverread +
                        offsets.size() * sizeof(offsets[0]) + shape.size() * sizeof(Index);
  for (const Level& level : levels) {
    total += sizeof(Level) + level.numbering.size + level.stripe_starts.size() * sizeof(Index);
  }
  return total;
}

std::uint64_t Bitif::value_bytes() const {
  std::uint64_t total = 0;
  for (std::size_t b = 0; b < blocks(); ++b) total += block(b).value_bytes();
  return total;
}

Bitif Bitif::without(std::span<const std::size_t> modes, DType precision) const {
  Bitif rest;
  rest.dtype = precision;
  rest.traversal = Traversal::tiled;
  rest.shape.resize(order() - modes.size());
  for (const Level& level : levels) {
    if (std::ranges::count(modes, level.mode) != 0) continue;
    const auto below = std::ranges::count_if(modes, [&](std::size_t m) { return m < level.mode; });
    const std::size_t mode = rest.levels.emplace_back(level).mode -=
        static_cast<std::size_t>(below);
    rest.shape[mode] = level.dimension;
  }
  return rest;
}

void Bitif::count_blocks(const BlockRun& run) {
  for (const std::uint32_t size : run.sizes) offsets.push_back(offsets.back() + size);
  nnz += run.nnz;
}

void Bitif::set_blocks(std::span<BlockRun> runs, int threads) {
  std::vector<std::uint64_t> run_offsets;
  for (const BlockRun& run : runs) {
    run_offsets.push_back(offsets.back());
    count_blocks(run);
  }
  offsets.shrink_to_fit();
  stream = SharedBytes::make(offsets.back(), [&](std::byte* bytes) {
    parallel_for(runs.size(), threads, [&](std::size_t run, std::size_t /*worker*/) {
      std::ranges::copy(runs[run].bytes, bytes + run_offsets[run]);
      release(runs[run].bytes);
    });
  });
}

void Bitif::read_entries(std::size_t number, Batch& batch) const {
  const BlockReader reader = block(number);
  batch.count = reader.count();
  for (std::size_t l = 0; l < order(); ++l) {
    Index* index = batch.index[levels[l].mode];
    reader.indices(l, index);
    if (levels[l].numbering.size == 0) continue;
    for (std::size_t i = 0; i < batch.count; ++i) index[i] = levels[l].index_of(index[i]);
  }
  reader.values(1.0, batch.value);
}

std::vector<std::uint64_t> Bitif::entry_offsets() const {
  std::vector<std::uint64_t> starts = {0};
  for (std::size_t b = 0; b < blocks(); ++b) starts.push_back(starts.back() + block(b).count());
  return starts;
}

SparseTensor Bitif::wrap(Bitif storage) {
  return SparseTensor(std::make_shared<const Bitif>(std::move(storage)));
}

}  // namespace modeweave::detail
