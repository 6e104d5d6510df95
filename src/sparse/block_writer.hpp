#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "modeweave/sparse_tensor.hpp"
#include "sparse/block.hpp"

namespace modeweave::detail {

using LevelArrays = std::array<const Index*, kMaxOrder>;

// Consecutive encoded blocks, as one thread makes them.
struct BlockRun {
  std::vector<std::byte> bytes;
  std::vector<std::uint32_t> sizes;
  std::uint64_t nnz = 0;

  // Makes room for about this many nonzeros. Room that is not used is never touched.
  void reserve(std::size_t count, std::size_t order) {
    bytes.reserve(count * (sizeof(double) + 2 * order));
  }
  // Encodes 1 to kBlockCapacity nonzeros as one block, with values rounded to `dtype`.
  void append(const LevelArrays& indices, std::size_t order, std::span<const double> values,
              DType dtype);
  void append(const Batch& batch, std::size_t order, DType dtype);
};

// Packs the low `width` bits of each field, for widths of 0 to 32, and spoils `fields`. Both sides
// need room for 32 more words.
void pack_fields(std::uint32_t* fields, std::size_t count, unsigned width, std::byte* out);

}  // namespace modeweave::detail
