#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "modeweave/sparse_tensor.hpp"
#include "sparse/block.hpp"

namespace modeweave::detail {

using LevelArrays = std::array<const Index*, kMaxOrder>;

enum class Packing {
  tight,  // The fewest bits.
  quick,  // Increments of 8, 16 or 32 bits, and values as they are, for results that are
          // short-lived.
};

template <class T>
inline constexpr DType kDTypeOf = sizeof(T) == sizeof(float) ? DType::float32 : DType::float64;

// Consecutive encoded blocks, as one thread makes them.
struct BlockRun {
  Buffer<std::byte> bytes;
  std::vector<std::uint32_t> sizes;
  std::uint64_t nnz = 0;

  // Makes room for about this many nonzeros. Room that is not used is never touched.
  void reserve(std::size_t count, std::size_t order) {
    bytes.reserve(count * (sizeof(double) + 2 * order));
  }
  // Encodes 1 to kBlockCapacity nonzeros as one block, with values rounded to `dtype`.
  void append(const LevelArrays& indices, std::size_t order, std::span<const double> values,
              DType dtype, Packing packing = Packing::tight);
  void append(const Batch& batch, std::size_t order, DType dtype);
  // Keeps the room.
  void clear() {
    bytes.clear();
    sizes.clear();
    nnz = 0;
  }
};

// Stores values in `dtype`, and refuses any that is not finite in it.
void write_floats(std::span<const double> values, DType dtype, std::byte* out);

// Packs the low `width` bits of each field, for widths of 0 to 32, and spoils `fields`. Both sides
// need room for 32 more words.
void pack_fields(std::uint32_t* fields, std::size_t count, unsigned width, std::byte* out);

}  // namespace modeweave::detail
