#pragma once

#include <cstddef>

#include "core/memory.hpp"
#include "sparse/isa.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

#if defined(__AVX512F__)
inline constexpr std::size_t kVectorBytes = 64;
#elif defined(__AVX2__)
inline constexpr std::size_t kVectorBytes = 32;
#else
inline constexpr std::size_t kVectorBytes = 16;
#endif

// Exactly one register wide: GCC sends wider vectors through the stack.
template <class T>
struct Register {
  using Type [[gnu::vector_size(kVectorBytes)]] = T;
};
template <class T>
using Vector = typename Register<T>::Type;

template <class T>
inline constexpr std::size_t kLineItems = kCacheLine / sizeof(T);
inline constexpr std::size_t kLineVectors = kCacheLine / kVectorBytes;

// The most lines that fit in half of the registers, or that are worth compiling for.
inline constexpr std::size_t kWidestPanel = kLineVectors <= 2 ? 4 : 2;

// Some whole cache lines of a matrix row, held in registers.
template <class T, std::size_t Lines>
struct Panel {
  static constexpr std::size_t kVectors = Lines * kLineVectors;

  Vector<T> part[kVectors];

  template <class Make>
  [[gnu::always_inline]] static Panel from(const Make& make) {
    Panel panel;
#pragma GCC unroll 16
    for (std::size_t v = 0; v < kVectors; ++v) panel.part[v] = make(v);
    return panel;
  }
  [[gnu::always_inline]] static Panel filled(T value) {
    return from([&](std::size_t) { return value - Vector<T>{}; });
  }
  [[gnu::always_inline]] static Panel load(const T* row) {
    return from([&](std::size_t v) { return reinterpret_cast<const Vector<T>*>(row)[v]; });
  }
  [[gnu::always_inline]] void store(T* row) const {
#pragma GCC unroll 16
    for (std::size_t v = 0; v < kVectors; ++v) reinterpret_cast<Vector<T>*>(row)[v] = part[v];
  }
  [[gnu::always_inline]] Panel operator+(const Panel& other) const {
    return from([&](std::size_t v) { return part[v] + other.part[v]; });
  }
  [[gnu::always_inline]] Panel operator*(const Panel& other) const {
    return from([&](std::size_t v) { return part[v] * other.part[v]; });
  }
};

// Covers columns [begin, end) with body.operator()<Lines>(column), widest panels first.
template <class T, std::size_t Lines, class Body>
void for_each_panel(std::size_t begin, std::size_t end, const Body& body) {
  for (; end - begin >= Lines * kLineItems<T>; begin += Lines * kLineItems<T>) {
    body.template operator()<Lines>(begin);
  }
  if constexpr (Lines > 1) for_each_panel<T, Lines - 1>(begin, end, body);
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
