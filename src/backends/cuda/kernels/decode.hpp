// Decodes one Bit-IF block (see sparse/block.hpp) into shared memory.
#pragma once

#include "backends/cuda/kernels/block.hpp"
#include "sparse/block.hpp"

namespace modeweave::detail::cuda {

// A tensor's blocks, as they are stored, on the device.
struct DeviceBlocks {
  const std::uint32_t* stream;
  const std::uint64_t* offsets;
  std::size_t count;
  unsigned order;
};

inline constexpr unsigned kDecodeThreads = 256;

template <class T>
struct DecodedBlock {
  // A thread decodes this many of a level's indices. The spare one keeps threads in separate banks.
  static constexpr unsigned kSpan = kBlockCapacity / 32;
  static constexpr unsigned kPitch = 32 * (kSpan + 1);

  T values[kBlockCapacity];
  Index span_sums[kMaxOrder][32];
  Index indices[kMaxOrder][kPitch];

  [[nodiscard]] MODEWEAVE_SHARED Index row(unsigned level, unsigned i) const {
    return indices[level][i + i / kSpan];
  }

  // Returns the number of nonzeros.
  template <class Block>
  MODEWEAVE_SHARED unsigned decode(Block& block, const DeviceBlocks& blocks, double scale) {
    const std::uint32_t* const words = blocks.stream + blocks.offsets[block.index] / 4;
    const unsigned count = words[0] & 0xFFFF;
    block.each([&](unsigned thread) {
      const std::uint32_t* part = words + 2 + 2 * blocks.order;
      for (unsigned level = 0; level < blocks.order; ++level) {
        const unsigned changes = words[3 + 2 * level] & 0xFFFF;
        const unsigned width = words[3 + 2 * level] >> 16 & 0xFF;
        const std::uint32_t* const increments = part + plane_bytes(count, changes) / 4;
        if (level == thread / 32)
          sum_span(level, thread % 32, count, changes, width, part, increments);
        part = increments + packed_bytes(changes, width) / 4;
      }
      for (unsigned i = thread; i < count; i += kDecodeThreads) {
        values[i] = static_cast<T>(value(words, part, i) * scale);
      }
    });
    block.each([&](unsigned thread) {
      const unsigned level = thread / 32;
      if (level >= blocks.order) return;
      Index start = words[2 + 2 * level];
      for (unsigned span = 0; span < thread % 32; ++span) start += span_sums[level][span];
      for (unsigned i = 0; i < kSpan; ++i) indices[level][thread % 32 * (kSpan + 1) + i] += start;
    });
    return count;
  }

 private:
  MODEWEAVE_SHARED static std::uint32_t field(const std::uint32_t* words, unsigned position,
                                              unsigned width) {
    const unsigned bit = position * width;
    const std::uint64_t window = words[bit / 32] | std::uint64_t{words[bit / 32 + 1]} << 32;
    return static_cast<std::uint32_t>(window >> bit % 32 & ((std::uint64_t{1} << width) - 1));
  }

  MODEWEAVE_SHARED static double value(const std::uint32_t* header, const std::uint32_t* words,
                                       unsigned i) {
    const auto kind = static_cast<ValueKind>(header[0] >> 16 & 0xFF);
    if (kind == ValueKind::float32) return std::bit_cast<float>(words[i]);
    if (kind == ValueKind::float64) {
      return std::bit_cast<double>(words[2 * i] | std::uint64_t{words[2 * i + 1]} << 32);
    }
    return static_cast<std::int32_t>(header[1] + field(words, i, header[0] >> 24));
  }

  // Leaves the span's indices relative to the one before it.
  MODEWEAVE_SHARED void sum_span(unsigned level, unsigned span, unsigned count, unsigned changes,
                                 unsigned width, const std::uint32_t* plane,
                                 const std::uint32_t* increments) {
    const unsigned first = span * kSpan;
    std::uint32_t bits = 0;
    unsigned next = 0;
    if (first < count && plane != increments) {
      for (unsigned word = 0; word < first / 32; ++word) next += set_bits(plane[word]);
      next += set_bits(plane[first / 32] & ((1U << first % 32) - 1));
      bits = plane[first / 32] >> first % 32;
    } else if (first < count && changes != 0) {
      bits = span == 0 ? ~1U : ~0U;
      next = span == 0 ? 0 : first - 1;
    }
    Index sum = 0;
    MODEWEAVE_UNROLL
    for (unsigned i = 0; i < kSpan; ++i) {
      if ((bits >> i & 1) != 0 && first + i < count) {
        const std::uint32_t sign = 1U << (width - 1);
        sum += (field(increments, next++, width) ^ sign) - sign;
      }
      indices[level][span * (kSpan + 1) + i] = sum;
    }
    span_sums[level][span] = sum;
  }
};

// A CP model's padded rows, for each level.
struct DeviceFactors {
  const void* levels[kMaxOrder];
  unsigned rank, stride;

  template <class T>
  [[nodiscard]] MODEWEAVE_SHARED const T* row(unsigned level, std::size_t number) const {
    return static_cast<const T*>(levels[level]) + number * stride;
  }

  template <class T>
  [[nodiscard]] MODEWEAVE_SHARED T value_at(const DecodedBlock<T>& cells, unsigned order,
                                            unsigned i) const {
    T sum = 0;
    for (unsigned r = 0; r < rank; ++r) {
      T term = 1;
      for (unsigned l = 0; l < order; ++l) term *= row<T>(l, cells.row(l, i))[r];
      sum += term;
    }
    return sum;
  }
};

}  // namespace modeweave::detail::cuda
