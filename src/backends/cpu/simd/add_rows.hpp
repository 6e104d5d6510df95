// TTM's inner loop.
#pragma once

#include "backends/cpu/simd/panel.hpp"
#include "sparse/block.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

template <class T>
void add_rows(std::size_t count, const double* values, const Index* rows, const T* matrix,
              const Index* fibers, T* sums, std::size_t stride) {
  for_each_panel<T, kWidestPanel>(0, stride, [=]<std::size_t Lines>(std::size_t column) {
    using Row = Panel<T, Lines>;
    for (std::size_t i = 0; i < count; ++i) {
      T* const sum = sums + fibers[i] * stride + column;
      const Row row = Row::load(matrix + rows[i] * stride + column);
      (Row::load(sum) + Row::filled(static_cast<T>(values[i])) * row).store(sum);
    }
  });
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
