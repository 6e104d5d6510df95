// The memory image that both kernels read. Each channel has one, of 512-bit words:
//
//   headers | each unit's factor rows | room for each unit's sums | each unit's three streams
//
// Word n is the Header of the channel's unit n. A row or a sum is one word of 16 columns. A unit
// has two memories of rows, B and C, and the host decides what each of their slots holds. The
// streams have 32-bit items, and are padded with zeros:
//
//   fetches  a word's address, and then | lead (10) | three flags | words less 1 (6) | slot (13) |
//   records  | six flags | slot in B (13) | slot in C (13) |
//   values   one for each record that takes one; the others use the last again
//
// A tile is some fetches and the records that follow them. A fetch waits until at most `lead` of
// the earlier tiles are left to compute. Records take turns among kAccumulators interleaved
// accumulators, each with a sum. A record's term is its two rows times the value or, past order 3,
// times the accumulator's last term.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace modeweave::detail::fpga {

inline constexpr std::size_t kLanes = 16;
inline constexpr std::size_t kAccumulators = 9;
inline constexpr std::size_t kBurstWords = 16;
inline constexpr unsigned kSlotBits = 13;

enum RecordFlag : std::uint32_t {
  kTakesValue = 1U << 26,
  kTakesCarry = 1U << 27,
  kAdds = 1U << 28,
  kBeginsRow = 1U << 29,
  kEndsRow = 1U << 30,  // The accumulator's sum is stored next.
  kIsLastRecord = 1U << 31
};

enum FetchFlag : std::uint32_t {
  kGoesToC = 1U << 19,
  kIsLastFetch = 1U << 20,
  kIsPresent = 1U << 21
};
inline constexpr unsigned kLeadShift = 22;
inline constexpr std::size_t kMostLead = 1023;

struct alignas(64) Word {
  std::array<std::uint32_t, kLanes> lanes;
};

struct Span {
  std::uint32_t at = 0;
  std::uint32_t bursts = 0;
};

struct alignas(64) Header {
  Span fetches, records, values, sums;
  std::uint32_t reserved[8] = {};
};

static_assert(sizeof(Header) == sizeof(Word));

// What a kernel was built with.
struct Geometry {
  std::size_t units = 4;
  std::size_t channels = 4;
  std::size_t slots = std::size_t{1} << kSlotBits;  // A power of two, from 16.
};

}  // namespace modeweave::detail::fpga
