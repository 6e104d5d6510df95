// A CP model's values at a block's nonzeros.
#pragma once

#include <cstring>

#include "backends/cpu/kernel_table.hpp"
#include "backends/cpu/simd/panel.hpp"
#include "sparse/block_reader.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

// Adds neighbouring lanes: a's sums come first, and then b's.
template <class T, std::size_t... Lane>
[[gnu::always_inline]] inline Vector<T> add_pairs(Vector<T> a, Vector<T> b,
                                                  std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (2 * Lane)...) +
         __builtin_shufflevector(a, b, (2 * Lane + 1)...);
}

// Lane i of the result is the sum of make(first + i)'s lanes, once Count is the lane count.
template <class T, std::size_t Count, class Make>
[[gnu::always_inline]] inline Vector<T> sum_across(std::size_t first, const Make& make) {
  if constexpr (Count == 1) {
    return make(first);
  } else {
    return add_pairs<T>(sum_across<T, Count / 2>(first, make),
                        sum_across<T, Count / 2>(first + Count / 2, make),
                        std::make_index_sequence<kVectorBytes / sizeof(T)>{});
  }
}

template <class T, std::size_t Order = 2>
void dot_rows(const T* (*rows)[kBlockRoom], std::size_t order, std::size_t count,
              std::size_t stride, T* out) {
  if constexpr (Order <= 5) {
    if (order != Order) return dot_rows<T, Order + 1>(rows, order, count, stride, out);
    order = Order;
  }
  constexpr std::size_t kLanes = kVectorBytes / sizeof(T);
  for (std::size_t first = 0; first < count; first += kLanes) {
    Vector<T> sums[kLanes] = {};
    for (std::size_t column = 0; column < stride; column += kLanes) {
#pragma GCC unroll 16
      for (std::size_t i = 0; i < kLanes; ++i) {
        Vector<T> product = *reinterpret_cast<const Vector<T>*>(rows[0][first + i] + column);
#pragma GCC unroll 4
        for (std::size_t l = 1; l < order; ++l)
          product *= *reinterpret_cast<const Vector<T>*>(rows[l][first + i] + column);
        sums[i] += product;
      }
    }
    const Vector<T> values = sum_across<T, kLanes>(0, [&](std::size_t i) { return sums[i]; });
    std::memcpy(out + first, &values, sizeof values);
  }
}

template <class T>
void model_values(const std::byte* data, std::size_t order, const T* const* factors,
                  std::size_t stride, T* out) {
  const BlockReader block(data, order);
  const std::size_t count = block.count();
  alignas(64) const T* addresses[kMaxOrder][kBlockRoom];
  for (std::size_t l = 0; l < order; ++l) {
    alignas(64) Index rows[kBlockRoom];
    block.indices(l, rows);
    row_addresses(rows, count, reinterpret_cast<std::uintptr_t>(factors[l]),
                  static_cast<Index>(stride * sizeof(T)), addresses[l]);
    for (std::size_t i = count; i < count + 16; ++i) addresses[l][i] = factors[l];
  }
  dot_rows(addresses, order, count, stride, out);
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
