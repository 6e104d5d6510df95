// Moves rows of numbers into and out of registers that hold one row a lane.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "backends/cpu/simd/panel.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

template <class T>
inline constexpr std::size_t kLanes = kVectorBytes / sizeof(T);

template <class T>
[[gnu::always_inline]] inline Vector<T> load_vector(const T* items) {
  Vector<T> vector;
  std::memcpy(&vector, items, sizeof vector);
  return vector;
}

// Takes runs of Step lanes from a and b in turn, starting at lane From of each.
template <class T, std::size_t Step, std::size_t From, std::size_t... Lane>
[[gnu::always_inline]] inline Vector<T> interleave(Vector<T> a, Vector<T> b,
                                                   std::index_sequence<Lane...> /*lanes*/) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, (Lane + From + (Lane & Step ? kLanes<T> - Step : 0))...);
#else
  using Choice = Vector<std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>>;
  return __builtin_shuffle(a, b, Choice{(Lane + From + (Lane & Step ? kLanes<T> - Step : 0))...});
#endif
}

template <class T, std::size_t Step = 1>
[[gnu::always_inline]] inline void transpose(Vector<T>* square) {
  constexpr std::make_index_sequence<kLanes<T>> kAll;
#pragma GCC unroll 16
  for (std::size_t i = 0; i < kLanes<T>; ++i) {
    if ((i & Step) != 0) continue;
    const Vector<T> low = interleave<T, Step, 0>(square[i], square[i + Step], kAll);
    square[i + Step] = interleave<T, Step, Step>(square[i], square[i + Step], kAll);
    square[i] = low;
  }
  if constexpr (2 * Step < kLanes<T>) transpose<T, 2 * Step>(square);
}

template <class T>
void rows_to_lanes(const T* const* rows, std::size_t count, Vector<T>* out) {
  std::size_t first = 0;
  for (; first + kLanes<T> <= count; first += kLanes<T>) {
    Vector<T> square[kLanes<T>];
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kLanes<T>; ++i) square[i] = load_vector(rows[i] + first);
    transpose<T>(square);
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kLanes<T>; ++i) out[first + i] = square[i];
  }
  for (; first < count; ++first) {
    for (std::size_t i = 0; i < kLanes<T>; ++i) out[first][i] = rows[i][first];
  }
}

// Where two lanes have one row, the lower lane's numbers stay.
template <class T>
void lanes_to_rows(const Vector<T>* in, std::size_t count, T* const* rows) {
  std::size_t first = 0;
  for (; first + kLanes<T> <= count; first += kLanes<T>) {
    Vector<T> square[kLanes<T>];
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kLanes<T>; ++i) square[i] = in[first + i];
    transpose<T>(square);
#pragma GCC unroll 16
    for (std::size_t i = kLanes<T>; i > 0; --i) {
      std::memcpy(rows[i - 1] + first, &square[i - 1], kVectorBytes);
    }
  }
  for (; first < count; ++first) {
    for (std::size_t i = kLanes<T>; i > 0; --i) rows[i - 1][first] = in[first][i - 1];
  }
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
