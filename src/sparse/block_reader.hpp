#pragma once

#include <cstring>

#include "sparse/bit_streams.hpp"
#include "sparse/block.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

// Decodes the parts of one block on request. Outputs need kBlockRoom items.
class BlockReader {
 public:
  // Reads the headers only.
  BlockReader(const std::byte* block, std::size_t order) : block_(block), order_(order) {
    std::memcpy(&header_, block, sizeof header_);
    std::size_t offset = sizeof(BlockHeader) + order * sizeof(LevelHeader);
    for (std::size_t level = 0; level < order; ++level) {
      LevelHeader& part = levels_[level];
      std::memcpy(&part, block + sizeof(BlockHeader) + level * sizeof part, sizeof part);
      offsets_[level] = offset;
      offset += plane_bytes(count(), part.changes) + packed_bytes(part.changes, part.width);
    }
    offsets_[order] = offset;
  }

  [[nodiscard]] const BlockHeader& header() const { return header_; }
  [[nodiscard]] const LevelHeader& level(std::size_t level) const { return levels_[level]; }
  [[nodiscard]] std::size_t count() const { return header_.count; }
  [[nodiscard]] std::size_t value_bytes() const {
    return packed_bytes(count(), header_.value_width);
  }
  [[nodiscard]] std::size_t bytes() const { return offsets_[order_] + value_bytes(); }

  [[nodiscard]] Plane changes(std::size_t level) const {
    Plane plane{};
    if (levels_[level].changes == 0) return plane;
    if (plane_bytes(count(), levels_[level].changes) != 0) {
      std::memcpy(plane.words, block_ + offsets_[level], kPlaneWords * 8);
    } else {
      std::memset(plane.words, 0xFF, kPlaneWords * 8);
      plane.words[0] <<= 1;
    }
    if (count() != kBlockCapacity) {
      plane.words[count() / 64] &= (std::uint64_t{1} << (count() % 64)) - 1;
      for (std::size_t word = count() / 64 + 1; word < kPlaneWords; ++word) plane.words[word] = 0;
    }
    return plane;
  }

  // The level's first index and then its index after each change. Returns how many.
  std::size_t distinct_indices(std::size_t level, Index* out) const {
    const LevelHeader& part = levels_[level];
    out[0] = part.first;
    if (part.changes != 0) {
      const std::byte* increments = block_ + offsets_[level] + plane_bytes(count(), part.changes);
      sum_increments(increments, part.changes, part.width, part.first, out);
    }
    return std::size_t{part.changes} + 1;
  }

  // One index a nonzero.
  void indices(std::size_t level, Index* out) const {
    spread(level, count(), out, [&] { return changes(level); });
  }

  // One index a run, where `starts` marks the `runs` first nonzeros and covers the level's changes.
  void run_indices(std::size_t level, const Plane& starts, std::size_t runs, Index* out) const {
    spread(level, runs, out, [&] {
      const Plane by_nonzero = changes(level);
      Plane by_run{};
      std::size_t filled = 0;
      for (std::size_t word = 0; word < kPlaneWords; ++word) {
        const std::uint64_t bits = gather_bits(by_nonzero.words[word], starts.words[word]);
        by_run.words[filled / 64] |= bits << (filled % 64);
        by_run.words[filled / 64 + 1] = bits >> 1 >> (63 - filled % 64);
        filled += count_bits(starts.words[word]);
      }
      return by_run;
    });
  }

  [[nodiscard]] bool has_one_value() const { return header_.value_width == 0; }

  template <class T>
  void values(double scale, T* out) const {
    const std::byte* stream = block_ + offsets_[order_];
    const std::size_t n = count();
    const auto base = static_cast<std::uint32_t>(header_.value_base);
    if (header_.value_kind == ValueKind::float64) return convert<double>(stream, scale, out);
    if (header_.value_kind == ValueKind::float32) return convert<float>(stream, scale, out);
    if (has_one_value()) {
      const auto value = static_cast<T>(header_.value_base * scale);
      for (std::size_t i = 0; i < n; ++i) out[i] = value;
      return;
    }
    alignas(64) std::uint32_t excess[kBlockRoom];
    unpack_fields(stream, n, header_.value_width, excess);
    for (std::size_t i = 0; i < n; ++i) {
      out[i] = static_cast<T>(static_cast<std::int32_t>(base + excess[i])) * static_cast<T>(scale);
    }
  }

  // Everything, with one index array a level.
  void decode(Batch& batch) const {
    batch.count = count();
    for (std::size_t level = 0; level < order_; ++level) indices(level, batch.index[level]);
    values(1.0, batch.value);
  }

 private:
  template <class MakePlane>
  void spread(std::size_t level, std::size_t n, Index* out, const MakePlane& make_plane) const {
    const LevelHeader part = levels_[level];
    if (part.changes == 0) {
      for (std::size_t i = 0; i < n; ++i) out[i] = part.first;
    } else if (std::size_t{part.changes} + 1 == n) {
      distinct_indices(level, out);
    } else {
      alignas(64) Index distinct[kBlockRoom];
      distinct_indices(level, distinct);
      repeat_until_changes(make_plane(), n, distinct, out);
    }
  }

  template <class Stored, class T>
  void convert(const std::byte* stream, double scale, T* out) const {
    const std::size_t n = count();
    for (std::size_t i = 0; i < n; ++i) {
      Stored value;
      std::memcpy(&value, stream + i * sizeof value, sizeof value);
      out[i] = static_cast<T>(value * scale);
    }
  }

  const std::byte* block_;
  std::size_t order_;
  BlockHeader header_;
  LevelHeader levels_[kMaxOrder];
  std::size_t offsets_[kMaxOrder + 1];
};

// The runs of nonzeros that share their indices on a block's leading levels.
struct Runs {
  Plane starts{{1}};
  std::size_t count = 1;

  // Ends a run wherever `level` changes, too.
  void split_by(const BlockReader& block, std::size_t level) {
    if (block.level(level).changes == 0) return;
    const Plane changes = block.changes(level);
    count = 0;
    for (std::size_t word = 0; word < kPlaneWords; ++word) {
      starts.words[word] |= changes.words[word];
      count += count_bits(starts.words[word]);
    }
  }
};

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
