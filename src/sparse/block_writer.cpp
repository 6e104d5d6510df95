#include "sparse/block_writer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "core/errors.hpp"
#include "core/simd.hpp"
#include "sparse/byte_tables.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace modeweave::detail {
namespace {

// With the width known at compile time, every shift and store below is a constant one.
template <unsigned Width>
void pack_groups(const std::uint32_t* fields, std::size_t groups, std::byte* out) {
  for (; groups != 0; --groups, fields += 32) {
    std::uint64_t pending = 0;
    unsigned filled = 0;
#pragma GCC unroll 32
    for (unsigned i = 0; i < 32; ++i) {
      pending |= (fields[i] & ((std::uint64_t{1} << Width) - 1)) << filled;
      filled += Width;
      if (filled >= 32) {
        std::memcpy(out, &pending, 4);
        out += 4;
        pending >>= 32;
        filled -= 32;
      }
    }
  }
}

constexpr auto kPackers = []<unsigned... Width>(std::integer_sequence<unsigned, Width...>) {
  return std::array{&pack_groups<Width>...};
}(std::make_integer_sequence<unsigned, 33>{});

#ifdef __x86_64__
[[gnu::target("avx512f,popcnt")]] void write_plane_avx512(std::uint32_t* increments,
                                                          std::size_t count, std::byte* out) {
  std::fill_n(increments + count, 16, 0);
  std::memset(out + packed_bytes(count, 1) - 4, 0, 4);
  std::uint32_t* kept = increments;
  for (std::size_t first = 0; first < count; first += 16) {
    const __m512i steps = _mm512_load_si512(increments + first);
    const __mmask16 changed = _mm512_test_epi32_mask(steps, steps);
    std::memcpy(out + first / 8, &changed, sizeof changed);
    _mm512_storeu_si512(kept, _mm512_mask_compress_epi32(steps, changed, steps));
    kept += std::popcount(changed);
  }
}

[[gnu::target("avx2,popcnt")]] void write_plane_avx2(std::uint32_t* increments, std::size_t count,
                                                     std::byte* out) {
  std::fill_n(increments + count, 8, 0);
  std::memset(out + packed_bytes(count, 1) - 4, 0, 4);
  std::uint32_t* kept = increments;
  for (std::size_t first = 0; first < count; first += 8) {
    const __m256i steps = _mm256_load_si256(reinterpret_cast<const __m256i*>(increments + first));
    const auto changed = static_cast<std::uint8_t>(
        ~_mm256_movemask_ps(__m256(_mm256_cmpeq_epi32(steps, _mm256_setzero_si256()))));
    const __m256i places = _mm256_cvtepu8_epi32(
        _mm_loadl_epi64(reinterpret_cast<const __m128i*>(kByteTables.set_bits[changed])));
    out[first / 8] = std::byte{changed};
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(kept),
                        _mm256_permutevar8x32_epi32(steps, places));
    kept += std::popcount(changed);
  }
}
#endif

// Writes the plane of the nonzero increments, and moves those to the front.
void write_plane(std::uint32_t* increments, std::size_t count, std::byte* out) {
#ifdef __x86_64__
  static const Simd level = simd_level();
  if (level == Simd::avx512) return write_plane_avx512(increments, count, out);
  if (level == Simd::avx2) return write_plane_avx2(increments, count, out);
#endif
  alignas(64) std::uint8_t changed[kBlockCapacity] = {};
  for (std::size_t i = 0; i < count; ++i) changed[i] = increments[i] != 0 ? 1 : 0;
  std::uint32_t* kept = increments;
  for (std::size_t first = 0; first < count; first += 64) {
    std::uint64_t word = 0;
    for (std::size_t byte = 0; byte < 8; ++byte) {
      std::uint64_t flags = 0;
      std::memcpy(&flags, changed + first + 8 * byte, 8);
      word |= (flags * 0x0102040810204080U >> 56) << (8 * byte);  // Eight flags into eight bits.
    }
    std::memcpy(out + first / 8, &word, 8);
    for (; word != 0; word &= word - 1) {
      *kept++ = increments[first + static_cast<std::size_t>(std::countr_zero(word))];
    }
  }
}

// Like pack_fields, but a plain vector loop.
template <class Field>
void narrow_fields(std::uint32_t* fields, std::size_t count, std::byte* __restrict out) {
  std::fill_n(fields + count, 32, 0);
  for (std::size_t i = 0; i < round_up(count, 32); ++i) {
    const auto field = static_cast<Field>(fields[i]);
    std::memcpy(out + i * sizeof field, &field, sizeof field);
  }
}

LevelHeader write_level(const Index* index, std::size_t count, Packing packing, std::byte*& out) {
  alignas(64) std::uint32_t increments[kBlockRoom];
  std::uint32_t magnitudes = 0;
  std::uint32_t changes = 0;
  increments[0] = 0;
  for (std::size_t i = 1; i < count; ++i) {
    const std::uint32_t step = index[i] - index[i - 1];
    increments[i] = step;
    magnitudes |= step ^ static_cast<std::uint32_t>(static_cast<std::int32_t>(step) >> 31);
    changes += step != 0 ? 1 : 0;
  }
  if (changes == 0) return {index[0], 0, 0, 0};
  auto width = static_cast<std::uint8_t>(std::bit_width(magnitudes) + 1);
  if (packing == Packing::quick) width = std::max<std::uint8_t>(8, std::bit_ceil(width));
  const std::size_t plane = plane_bytes(count, changes);
  if (plane != 0) write_plane(increments, count, out);
  out += plane;
  std::uint32_t* const fields = plane != 0 ? increments : increments + 1;
  if (width == 8) {
    narrow_fields<std::uint8_t>(fields, changes, out);
  } else if (width == 16) {
    narrow_fields<std::uint16_t>(fields, changes, out);
  } else {
    pack_fields(fields, changes, width, out);
  }
  out += packed_bytes(changes, width);
  return {index[0], static_cast<std::uint16_t>(changes), width, 0};
}

std::uint64_t bits_of(double value) { return std::bit_cast<std::uint64_t>(value); }

// Compares bits, so that a negative zero is no integer.
bool write_integers(std::span<const double> values, BlockHeader& header, std::byte* out) {
  constexpr double kLeavesIntegerInLowBits = 0x1.8p52;
  if (values.empty() || values[0] != std::trunc(values[0])) return false;
  alignas(64) std::uint32_t fields[kBlockRoom];
  std::uint64_t inexact = 0;
  std::int32_t low = std::numeric_limits<std::int32_t>::max();
  std::int32_t high = std::numeric_limits<std::int32_t>::min();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto integer = static_cast<std::int32_t>(bits_of(values[i] + kLeavesIntegerInLowBits));
    inexact |= bits_of(integer) ^ bits_of(values[i]);
    low = std::min(low, integer);
    high = std::max(high, integer);
    fields[i] = static_cast<std::uint32_t>(integer);
  }
  if (inexact != 0) return false;
  const auto base = static_cast<std::uint32_t>(low);
  for (std::size_t i = 0; i < values.size(); ++i) fields[i] -= base;
  header.value_kind = ValueKind::integer;
  header.value_width =
      static_cast<std::uint8_t>(std::bit_width(static_cast<std::uint32_t>(high) - base));
  header.value_base = low;
  pack_fields(fields, values.size(), header.value_width, out);
  return true;
}

// False if a value is not finite.
bool write_values(std::span<const double> values, DType dtype, BlockHeader& header,
                  std::byte* out) {
  alignas(64) double rounded[kBlockCapacity];
  if (dtype == DType::float32) {
    for (std::size_t i = 0; i < values.size(); ++i) rounded[i] = static_cast<float>(values[i]);
    values = {rounded, values.size()};
  }
  if (write_integers(values, header, out)) return true;
  alignas(64) float narrow[kBlockCapacity];
  std::uint64_t inexact = 0;
  std::uint64_t overflowed = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    narrow[i] = static_cast<float>(values[i]);
    inexact |= bits_of(narrow[i]) ^ bits_of(values[i]);
    overflowed |= not_finite(values[i]);
  }
  header.value_kind = inexact == 0 ? ValueKind::float32 : ValueKind::float64;
  header.value_width = inexact == 0 ? 32 : 64;
  const void* source = inexact == 0 ? static_cast<const void*>(narrow) : values.data();
  std::memcpy(out, source, packed_bytes(values.size(), header.value_width));
  return overflowed == 0;
}

[[noreturn]] void refuse_overflow(DType dtype) {
  refuse("a sum of values overflows ", dtype == DType::float32 ? "float32" : "float64");
}

template <class T>
bool store_if_finite(std::span<const double> values, std::byte* __restrict out) {
  std::uint64_t overflowed = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto value = static_cast<T>(values[i]);
    overflowed |= not_finite(value);
    std::memcpy(out + i * sizeof value, &value, sizeof value);
  }
  return overflowed == 0;
}

}  // namespace

void write_floats(std::span<const double> values, DType dtype, std::byte* out) {
  const bool is_finite = vectorized([=] {
    return dtype == DType::float32 ? store_if_finite<float>(values, out)
                                   : store_if_finite<double>(values, out);
  });
  if (!is_finite) refuse_overflow(dtype);
}

void pack_fields(std::uint32_t* fields, std::size_t count, unsigned width, std::byte* out) {
  std::fill_n(fields + count, 32, 0);
  // Joining narrow fields in pairs is a vector loop, and leaves fewer to pack one by one.
  for (; width - 1 < 16 && count > 32; width *= 2) {
    count = ceil_div(count, 2);
    vectorized([=] {
      const std::uint64_t mask = (1U << width) - 1;
#pragma omp simd
      for (std::size_t i = 0; i < round_up(count, 16); ++i) {
        std::uint64_t pair = 0;
        std::memcpy(&pair, fields + 2 * i, sizeof pair);
        fields[i] = static_cast<std::uint32_t>((pair & mask) | (pair >> 32 & mask) << width);
      }
    });
    std::fill_n(fields + count, 32, 0);
  }
  kPackers[width](fields, ceil_div(count, 32), out);
}

void BlockRun::append(const LevelArrays& indices, std::size_t order, std::span<const double> values,
                      DType dtype, Packing packing) {
  constexpr std::size_t kPackersSpill = 32 * sizeof(std::uint32_t);
  const std::size_t before = bytes.size();
  bytes.resize(before + largest_block_bytes(order) + kPackersSpill);
  std::byte* const block = bytes.data() + before;
  std::byte* out = block + sizeof(BlockHeader) + order * sizeof(LevelHeader);
  for (std::size_t level = 0; level < order; ++level) {
    const LevelHeader part =
        vectorized([&] { return write_level(indices[level], values.size(), packing, out); });
    std::memcpy(block + sizeof(BlockHeader) + level * sizeof part, &part, sizeof part);
  }
  BlockHeader header{static_cast<std::uint16_t>(values.size()), ValueKind::integer, 0, 0};
  if (packing == Packing::quick) {
    header.value_kind = dtype == DType::float32 ? ValueKind::float32 : ValueKind::float64;
    header.value_width = dtype == DType::float32 ? 32 : 64;
    write_floats(values, dtype, out);
  } else if (!vectorized([&] { return write_values(values, dtype, header, out); })) {
    refuse_overflow(dtype);
  }
  std::memcpy(block, &header, sizeof header);
  out += packed_bytes(values.size(), header.value_width);
  bytes.resize(before + static_cast<std::size_t>(out - block));
  sizes.push_back(static_cast<std::uint32_t>(out - block));
  nnz += values.size();
}

void BlockRun::append(const Batch& batch, std::size_t order, DType dtype) {
  LevelArrays indices{};
  for (std::size_t level = 0; level < order; ++level) indices[level] = batch.index[level];
  append(indices, order, {batch.value, batch.count}, dtype);
}

}  // namespace modeweave::detail
