// TTM's inner loop.
#pragma once

#include "cpu/simd/panel.hpp"
#include "sparse/block.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

template <class T>
void sum_fibers(const std::uint32_t* starts, std::size_t fibers, const T* values, const Index* rows,
                const T* matrix, std::size_t stride, T* sums) {
  for_each_panel<T, kWidestPanel>(0, stride, [=]<std::size_t Lines>(std::size_t column) {
    using Row = Panel<T, Lines>;
    for (std::size_t fiber = 0; fiber < fibers; ++fiber) {
      Row sum = Row::filled(0);
      for (std::size_t i = starts[fiber]; i < starts[fiber + 1]; ++i) {
        sum = sum + Row::filled(values[i]) * Row::load(matrix + rows[i] * stride + column);
      }
      sum.store(sums + fiber * stride + column);
    }
  });
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
