// A cache line of numbers, held as vectors of the width that an instruction set has. GCC would keep
// one wider vector in memory, and compare it a lane at a time.
#pragma once

#include <cstddef>

namespace modeweave::detail {

template <class T, std::size_t VectorBytes>
struct Line {
  using Part [[gnu::vector_size(VectorBytes), gnu::aligned(sizeof(T)), gnu::may_alias]] = T;
  static constexpr std::size_t kParts = 64 / VectorBytes;
  Part parts[kParts];

  template <class Step>
  [[gnu::always_inline]] static void for_parts(const Step& step) {
#pragma GCC unroll 4
    for (std::size_t p = 0; p < kParts; ++p) step(p);
  }

  [[gnu::always_inline]] static Line at(const void* numbers) {
    Line line;
    for_parts([&](std::size_t p) { line.parts[p] = static_cast<const Part*>(numbers)[p]; });
    return line;
  }
  [[gnu::always_inline]] static Line of(T number) {
    Line line;
    for_parts([&](std::size_t p) { line.parts[p] = number - Part{}; });
    return line;
  }
  [[gnu::always_inline]] void store(void* numbers) const {
    for_parts([&](std::size_t p) { static_cast<Part*>(numbers)[p] = parts[p]; });
  }
  // It is zero in the lanes where `keys` has that key.
  [[nodiscard, gnu::always_inline]] Line except(const Line& keys, T key) const {
    Line line;
    for_parts([&](std::size_t p) { line.parts[p] = keys.parts[p] == key ? Part{} : parts[p]; });
    return line;
  }

#define MODEWEAVE_LINE_OPERATOR(sign)                                                \
  [[gnu::always_inline]] Line operator sign(const Line& other) const {               \
    Line line;                                                                       \
    for_parts([&](std::size_t p) { line.parts[p] = parts[p] sign other.parts[p]; }); \
    return line;                                                                     \
  }
  MODEWEAVE_LINE_OPERATOR(+)
  MODEWEAVE_LINE_OPERATOR(-)
  MODEWEAVE_LINE_OPERATOR(*)
  MODEWEAVE_LINE_OPERATOR(/)
#undef MODEWEAVE_LINE_OPERATOR
};

}  // namespace modeweave::detail
