#include "sparse/validate.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/errors.hpp"
#include "core/threads.hpp"
#include "sparse/radix_sort.hpp"

namespace modeweave::detail {
namespace {

void validate_level(const Level& level) {
  const auto& starts = level.stripe_starts;
  if (starts.size() < 2 || starts[0] != 0 || starts.back() > level.dimension ||
      std::ranges::adjacent_find(starts, std::greater_equal{}) != starts.end()) {
    refuse("the stripes of mode ", level.mode, " do not fit it");
  }
  if (level.numbering.size == 0) return;
  if (level.numbering.size != packed_bytes(level.rows(), level.index_width())) {
    refuse("the numbering of mode ", level.mode, " has the wrong size");
  }
  Buffer<Record<1>> indices(level.rows());
  for (std::size_t row = 0; row < indices.size(); ++row) indices[row] = {{level.index_of(row)}, 0};
  radix_sort<1>(indices, Buffer<Record<1>>(indices.size()).data(), 1);
  if (indices.back().key[0] >= level.dimension || sum_equal_keys<1>(indices) != indices.size()) {
    refuse("the numbering of mode ", level.mode, " has an impossible index");
  }
}

bool has_possible_headers(const BlockReader& block, std::size_t order, std::size_t size) {
  const BlockHeader& header = block.header();
  const bool width_fits = (header.value_kind == ValueKind::integer && header.value_width <= 32) ||
                          (header.value_kind == ValueKind::float32 && header.value_width == 32) ||
                          (header.value_kind == ValueKind::float64 && header.value_width == 64);
  if (!width_fits || header.count < 1 || header.count > kBlockCapacity || block.bytes() != size) {
    return false;
  }
  for (std::size_t l = 0; l < order; ++l) {
    const LevelHeader& part = block.level(l);
    if (part.changes >= header.count || part.width > 32) return false;
    if ((part.changes == 0) != (part.width == 0)) return false;
    Runs runs;
    runs.split_by(block, l);
    if (runs.count != part.changes + 1U || (block.changes(l).words[0] & 1U) != 0) return false;
  }
  return true;
}

std::size_t validate_block(const Bitif& tensor, std::size_t number) {
  const BlockReader block = tensor.block(number);
  const std::size_t size = tensor.offsets[number + 1] - tensor.offsets[number];
  if (!has_possible_headers(block, tensor.order(), size)) {
    refuse("block ", number, " has an impossible header");
  }
  Index rows[kBlockRoom];
  for (std::size_t l = 0; l < tensor.order(); ++l) {
    const Level& level = tensor.levels[l];
    const auto [low, high] = std::ranges::minmax(std::span(rows, block.distinct_indices(l, rows)));
    if (high >= level.rows() || level.stripe_of(low) != level.stripe_of(high)) {
      refuse("block ", number, " has an impossible index");
    }
  }
  double values[kBlockRoom];
  block.values(1.0, values);
  if (!std::all_of(values, values + block.count(), [](double v) { return std::isfinite(v); })) {
    refuse("block ", number, " has a value that is not finite");
  }
  return block.count();
}

}  // namespace

void validate_layout(const Bitif& tensor) {
  for (const Level& level : tensor.levels) validate_level(level);
  const std::size_t header_bytes = sizeof(BlockHeader) + tensor.order() * sizeof(LevelHeader);
  const auto too_close = [&](auto begin, auto end) {
    return end < begin || end - begin < header_bytes;
  };
  if (tensor.offsets.front() != 0 || tensor.offsets.back() != tensor.stream.size ||
      std::ranges::adjacent_find(tensor.offsets, too_close) != tensor.offsets.end()) {
    refuse("the blocks' offsets do not fit their bytes");
  }
}

std::uint64_t validate_blocks(const Bitif& tensor, std::size_t first, std::size_t last,
                              int threads) {
  constexpr std::size_t kGrain = 256;
  std::vector<std::uint64_t> counts(ceil_div(last - first, kGrain));
  parallel_chunks(last - first, kGrain, threads, [&](auto chunk, auto begin, auto end) {
    for (std::size_t b = begin; b < end; ++b) counts[chunk] += validate_block(tensor, first + b);
  });
  return std::reduce(counts.begin(), counts.end());
}

}  // namespace modeweave::detail
