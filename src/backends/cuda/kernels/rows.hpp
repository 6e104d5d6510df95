// Between a caller's matrices and padded rows in a level's numbering.
#pragma once

#include "backends/cuda/kernels/block.hpp"

namespace modeweave::detail::cuda {

// Each row's index. Null if rows are indices.
struct Numbering {
  const Index* indices;

  [[nodiscard]] MODEWEAVE_SHARED std::size_t index_of(std::size_t row) const {
    return indices != nullptr ? indices[row] : row;
  }
};

struct GatherRows : FlatKernel<GatherRows> {
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  std::size_t count, stride, cols;  // It has an item for each number of `rows`.
  Numbering numbering;
  const void* matrix;
  std::ptrdiff_t row_stride, col_stride;
  void* rows;
  bool widens;  // To double.
  int* not_finite;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t item) const {
    using T = typename N::Real;
    const auto index = static_cast<std::ptrdiff_t>(numbering.index_of(item / stride));
    const auto col = static_cast<std::ptrdiff_t>(item % stride);
    const T number = item % stride < cols
                         ? static_cast<const T*>(matrix)[index * row_stride + col * col_stride]
                         : 0;
    if (!(number * 0 == 0)) *not_finite = 1;
    if (widens) {
      static_cast<double*>(rows)[item] = number;
    } else {
      static_cast<T*>(rows)[item] = number;
    }
  }
};

struct ScatterRows : FlatKernel<ScatterRows> {
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  std::size_t count, stride, cols;  // It has an item for each row and column.
  Numbering numbering;
  const void* rows;
  void* matrix;
  std::size_t row_stride, col_stride;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t item) const {
    static_cast<N*>(
        matrix)[numbering.index_of(item / cols) * row_stride + item % cols * col_stride] =
        static_cast<const N*>(rows)[item / cols * stride + item % cols];
  }
};

}  // namespace modeweave::detail::cuda
