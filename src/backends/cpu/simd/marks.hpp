// Loops that mark items with bits, and keep the marked ones. They work on eights, and may touch the
// items up to the next multiple of that.
#pragma once

#include "backends/cpu/fibers/kernels.hpp"
#include "sparse/bit_streams.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

#ifdef __AVX2__

inline __m256i load_bits(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}

inline void keep_eight(const std::uint32_t* items, unsigned marks, std::uint32_t* out) {
  const __m256i kept =
      _mm256_permutevar8x32_epi32(load_bits(items), widen(kByteTables.set_bits[marks]));
  std::memcpy(out, &kept, sizeof kept);
}

// For each four marks, the halves of the marked doubles.
struct HalfTable {
  alignas(32) std::uint32_t halves[16][8];

  consteval HalfTable() : halves{} {
    for (unsigned at = 0; at < 16 * 8; ++at)
      halves[at / 8][at % 8] = 2U * kByteTables.set_bits[at / 8][at % 8 / 2] + at % 2;
  }
};
inline constexpr HalfTable kHalfTable;

inline void keep_eight(const double* items, unsigned marks, double* out) {
  const __m256i low =
      _mm256_permutevar8x32_epi32(load_bits(items), load_bits(kHalfTable.halves[marks % 16]));
  const __m256i high =
      _mm256_permutevar8x32_epi32(load_bits(items + 4), load_bits(kHalfTable.halves[marks / 16]));
  std::memcpy(out, &low, sizeof low);
  std::memcpy(out + count_bits(marks % 16), &high, sizeof high);
}

inline void list_eight(std::uint32_t first, unsigned marks, std::uint32_t* out) {
  const __m256i places = _mm256_add_epi32(_mm256_set1_epi32(static_cast<int>(first)),
                                          widen(kByteTables.set_bits[marks]));
  std::memcpy(out, &places, sizeof places);
}

inline unsigned mark_own_places(const std::uint32_t* items, std::uint32_t first) {
  const __m256i places = _mm256_add_epi32(_mm256_set1_epi32(static_cast<int>(first)),
                                          _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  return static_cast<unsigned>(
      _mm256_movemask_ps(__m256(_mm256_cmpeq_epi32(load_bits(items), places))));
}

inline unsigned mark_sums(const double* sums) {
  const auto none = [](const double* four) {
    return static_cast<unsigned>(_mm256_movemask_pd(
        __m256d(_mm256_cmpeq_epi64(load_bits(four), __m256i(_mm256_set1_pd(kNoSum))))));
  };
  return 255U ^ (none(sums) | none(sums + 4) << 4);
}

#else

template <class T>
void keep_eight(const T* items, unsigned marks, T* out) {
  for (unsigned i = 0; i < 8; out += marks >> i++ & 1U) *out = items[i];
}

inline void list_eight(std::uint32_t first, unsigned marks, std::uint32_t* out) {
  for (unsigned i = 0; i < 8; out += marks >> i++ & 1U) *out = first + i;
}

// The items that equal `first` plus their place.
inline unsigned mark_own_places(const std::uint32_t* items, std::uint32_t first) {
  unsigned marks = 0;
  for (unsigned i = 0; i < 8; ++i) marks |= (items[i] == first + i ? 1U : 0U) << i;
  return marks;
}

inline unsigned mark_sums(const double* sums) {
  constexpr auto kNone = __builtin_bit_cast(std::uint64_t, kNoSum);
  unsigned marks = 0;
  for (unsigned i = 0; i < 8; ++i)
    marks |= (__builtin_bit_cast(std::uint64_t, sums[i]) != kNone ? 1U : 0U) << i;
  return marks;
}

#endif

template <class T>
void keep_marked(const T* items, const std::uint8_t* marks, std::size_t count, T* out) {
  for (std::size_t i = 0; i < count; i += 8) {
    const unsigned byte = marks[i / 8];
    keep_eight(items + i, byte, out);
    out += count_bits(byte);
  }
}

inline std::size_t take_sums(double* sums, std::size_t count, std::uint32_t first_key,
                             std::uint32_t* keys, double* out) {
  std::size_t taken = 0;
  for (std::uint32_t i = 0; i < count; i += 8) {
    const unsigned marks = mark_sums(sums + i);
    keep_eight(sums + i, marks, out + taken);
    list_eight(first_key + i, marks, keys + taken);
    for (std::size_t j = 0; j < 8; ++j) sums[i + j] = kNoSum;
    taken += count_bits(marks);
  }
  return taken;
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
