#pragma once

#include "backends/cuda/kernels/decode.hpp"

namespace modeweave::detail::cuda {

// A band of the rows of Y. Each thread takes some of its columns, and sums each run of one row in a
// register.
struct SumKroneckerRows {
  static constexpr unsigned kThreads = kDecodeThreads;
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  DeviceBlocks tensor;
  double scale;
  const void* factors[kMaxOrder];  // By level, with packed rows.
  unsigned ranks[kMaxOrder];
  unsigned target, width;
  Index first_row, rows;
  void* band;

  template <class N>
  using Shared = DecodedBlock<typename N::Real>;

  [[nodiscard]] std::size_t blocks() const { return tensor.count; }

  template <class N, class Block>
  MODEWEAVE_SHARED void run(Block& block, Shared<N>& cells) const {
    using T = typename N::Real;
    const unsigned count = cells.decode(block, tensor, scale);
    block.each([&](unsigned thread) {
      for (unsigned column = thread; column < width; column += kThreads) {
        const T* own[kMaxOrder] = {};
        for (unsigned l = tensor.order, rest = column; l-- > 0;) {
          if (l == target) continue;
          own[l] = static_cast<const T*>(factors[l]) + rest % ranks[l];
          rest /= ranks[l];
        }
        T sum = 0;
        for (unsigned i = 0; i < count; ++i) {
          const Index row = cells.row(target, i) - first_row;
          if (row >= rows) continue;
          T term = cells.values[i];
          for (unsigned l = 0; l < tensor.order; ++l) {
            if (l != target) term *= own[l][std::size_t{cells.row(l, i)} * ranks[l]];
          }
          sum += term;
          if (i + 1 < count && cells.row(target, i + 1) - first_row == row) continue;
          atomic_add(static_cast<T*>(band) + std::size_t{row} * width + column, sum);
          sum = 0;
        }
      }
    });
  }
};

// Swaps an array's first two axes, which unfolds a core along the second, or folds it again.
struct SwapAxes : FlatKernel<SwapAxes> {
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  std::size_t count, first, second;
  const void* in;
  void* out;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t item) const {
    const std::size_t rest = count / (first * second);
    const std::size_t pair = item / rest;
    static_cast<N*>(out)[(pair % second * first + pair / second) * rest + item % rest] =
        static_cast<const N*>(in)[item];
  }
};

}  // namespace modeweave::detail::cuda
