// The memory image that both kernels read. Each channel has one, of 512-bit words:
//
//   first tiles | B's rows | C's rows | room for A's rows | records and further tiles
//
// Word n is the first tile of the channel's unit n. A row is one word of 16 columns. A tile's
// records take turns among 8 strands, and each is relative to its strand's last one, or to zeros:
//
//   | k's increment (12) | last in its word | value changes | j changes | i changes |  16 bits
//   | resting | fresh | i's increment (12) |                                  if i changes, 16 bits
//   | j's increment (12) |                                                    if j changes, 16 bits
//   | value |                                                             if that changes, 32 bits
//
// Increments are modulo 4096. A fresh row starts from zero. A resting strand adds nothing until its
// i next changes. Within a tile, all of a row's records are in one strand.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace modeweave::detail::fpga {

inline constexpr std::size_t kLanes = 16;
inline constexpr std::size_t kStrands = 8;
inline constexpr std::size_t kMostTileRows = 4096;

struct alignas(64) Word {
  std::array<std::uint32_t, kLanes> lanes;
};

struct Span {
  std::uint32_t at = 0;
  std::uint32_t words = 0;
};

struct alignas(64) Tile {
  std::uint32_t next = 0;  // Zero ends the unit's list.
  Span records;
  Span b, c;                // To load first. Empty if the rows are on chip already.
  Span a;                   // To store afterwards. Empty if the next tile goes on with these rows.
  std::uint32_t sides = 0;  // Bits 0 to 2: which of its two buffers A, B and C each use.
  std::uint32_t load_after = 0;     // How many tiles must have been computed.
  std::uint32_t compute_after = 0;  // How many stores must have finished.
  std::uint32_t reserved[4] = {};
};

static_assert(sizeof(Tile) == sizeof(Word));

// What a kernel was built with, and how the host uses it.
struct Geometry {
  std::size_t units = 4;
  std::size_t channels = 4;
  std::size_t tile_rows = kMostTileRows;
  bool snake = true;
  bool ping_pong = true;
};

}  // namespace modeweave::detail::fpga
