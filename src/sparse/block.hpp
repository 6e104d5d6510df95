// One Bit-IF block: up to 512 nonzeros that decode without any other block. A level is a mode, in
// the tensor's own order. Every part is little-endian and padded to 4 bytes.
//
//   BlockHeader | LevelHeader x order | level 0 | level 1 | ... | values
//                                     |
//                                     +-- change plane | increments
//
// Bit i of a level's plane says that nonzero i's index differs from nonzero i - 1's; bit 0 is
// clear. The plane is left out when no index changes, or every one does. Each set bit has one
// signed increment of `width` bits, packed from the low bit up, and added modulo 2^32.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "core/shape.hpp"

namespace modeweave::detail {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::size_t kBlockCapacity = 512;
inline constexpr std::size_t kPlaneWords = kBlockCapacity / 64;
// Vector decoders read up to this many bytes past a block's end.
inline constexpr std::size_t kBlockOverread = 64;
// Vector coders work in whole registers, so arrays of a block's items have room to spare.
inline constexpr std::size_t kBlockRoom = kBlockCapacity + 32;

enum class ValueKind : std::uint8_t { integer, float32, float64 };

struct BlockHeader {
  std::uint16_t count;
  ValueKind value_kind;
  std::uint8_t value_width;  // Bits a value. Zero: all equal value_base.
  std::int32_t value_base;   // Integers are stored as their excess over this.
};

struct LevelHeader {
  Index first;
  std::uint16_t changes;
  std::uint8_t width;
  std::uint8_t reserved;
};

static_assert(sizeof(BlockHeader) == 8 && sizeof(LevelHeader) == 8);

constexpr std::size_t packed_bytes(std::size_t count, std::size_t width) {
  return (count * width + 31) / 32 * 4;
}

constexpr std::size_t plane_bytes(std::size_t count, std::size_t changes) {
  return changes == 0 || changes + 1 == count ? 0 : packed_bytes(count, 1);
}

constexpr std::size_t largest_block_bytes(std::size_t order) {
  return sizeof(BlockHeader) + kBlockCapacity * sizeof(double) +
         order * (sizeof(LevelHeader) + packed_bytes(kBlockCapacity, 33));
}

// 1 for NaN or infinity, and otherwise 0. Unlike std::isfinite, it vectorises.
constexpr std::uint64_t not_finite(double value) {
  constexpr std::uint64_t kExponentUnit = std::uint64_t{1} << 52;
  return ((std::bit_cast<std::uint64_t>(value) & 0x7FF * kExponentUnit) + kExponentUnit) >> 63;
}

// A block's worth of plain nonzeros, with one index array a mode or a level.
struct Batch {
  alignas(64) Index index[kMaxOrder][kBlockRoom];
  alignas(64) double value[kBlockRoom];
  std::size_t count = 0;
};

}  // namespace modeweave::detail
