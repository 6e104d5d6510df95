// A CP model's values at a sparse tensor's stored cells, and the factors' gradients given theirs.
#pragma once

#include "backends/cuda/kernels/decode.hpp"

namespace modeweave::detail::cuda {

struct CellValues {
  static constexpr unsigned kThreads = kDecodeThreads;
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  DeviceBlocks tensor;
  const std::uint64_t* cells_before;  // Each block.
  DeviceFactors model;
  void* values;

  template <class N>
  using Shared = DecodedBlock<typename N::Real>;

  [[nodiscard]] std::size_t blocks() const { return tensor.count; }

  template <class N, class Block>
  MODEWEAVE_SHARED void run(Block& block, Shared<N>& cells) const {
    const unsigned count = cells.decode(block, tensor, 1);
    block.each([&](unsigned thread) {
      for (unsigned i = thread; i < count; i += kThreads)
        static_cast<typename N::Real*>(values)[cells_before[block.index] + i] =
            model.value_at(cells, tensor.order, i);
    });
  }
};

struct AddGradients {
  static constexpr unsigned kThreads = kDecodeThreads;
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  DeviceBlocks tensor;
  const std::uint64_t* cells_before;
  DeviceFactors model;
  const void* slopes;
  void* gradients[kMaxOrder];

  template <class N>
  using Shared = DecodedBlock<typename N::Real>;

  [[nodiscard]] std::size_t blocks() const { return tensor.count; }

  template <class N, class Block>
  MODEWEAVE_SHARED void run(Block& block, Shared<N>& cells) const {
    using T = typename N::Real;
    const unsigned count = cells.decode(block, tensor, 1);
    block.each([&](unsigned thread) {
      for (unsigned item = thread; item < count * model.rank; item += kThreads) {
        const unsigned i = item / model.rank;
        const unsigned r = item % model.rank;
        for (unsigned target = 0; target < tensor.order; ++target) {
          T term = static_cast<const T*>(slopes)[cells_before[block.index] + i];
          for (unsigned l = 0; l < tensor.order; ++l) {
            if (l != target) term *= model.row<T>(l, cells.row(l, i))[r];
          }
          atomic_add(static_cast<T*>(gradients[target]) +
                         std::size_t{cells.row(target, i)} * model.stride + r,
                     term);
        }
      }
    });
  }
};

}  // namespace modeweave::detail::cuda
