// TTM, once TTV's passes have numbered the fibers.
#pragma once

#include "backends/cuda/kernels/rows.hpp"
#include "backends/cuda/kernels/ttv.hpp"

namespace modeweave::detail::cuda {

struct AddFiberRows {
  static constexpr unsigned kThreads = kDecodeThreads;
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  DeviceBlocks tensor;
  unsigned along;
  FiberTable table;
  FiberSums fibers;
  const void* matrix;
  std::size_t stride, cols;
  void* sums;

  template <class N>
  struct Shared {
    DecodedBlock<typename N::Real> cells;
    Counter fibers[kBlockCapacity];
  };

  [[nodiscard]] std::size_t blocks() const { return tensor.count; }

  template <class N, class Block>
  MODEWEAVE_SHARED void run(Block& block, Shared<N>& shared) const {
    using T = typename N::Real;
    const unsigned count = shared.cells.decode(block, tensor, 1);
    block.each([&](unsigned thread) {
      for (unsigned i = thread; i < count; i += kThreads) {
        Index key[kMaxOrder];
        for (unsigned part = 0; part < fibers.width; ++part)
          key[part] = shared.cells.row(part < along ? part : part + 1, i);
        std::uint64_t slot = table.home_of(key, fibers.width);
        while (!fibers.has_key(table.slots[slot] - 1, key)) slot = table.after(slot);
        shared.fibers[i] = table.slots[slot] - 1;
      }
    });
    block.each([&](unsigned thread) {
      for (std::size_t item = thread; item < count * cols; item += kThreads) {
        const auto i = static_cast<unsigned>(item / cols);
        const T weight =
            static_cast<const T*>(matrix)[shared.cells.row(along, i) * stride + item % cols];
        atomic_add(static_cast<T*>(sums) + shared.fibers[i] * cols + item % cols,
                   shared.cells.values[i] * weight);
      }
    });
  }
};

struct FiberCoordinates : FlatKernel<FiberCoordinates> {
  static constexpr bool kRealOnly = true;
  static constexpr Scalar scalar = Scalar::float64;

  std::size_t count;
  FiberSums fibers;
  Numbering numberings[kMaxOrder];  // For each part of a key,
  unsigned columns[kMaxOrder];      // and where it goes.
  std::int64_t* coords;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t fiber) const {
    for (unsigned part = 0; part < fibers.width; ++part) {
      coords[fiber * fibers.width + columns[part]] = static_cast<std::int64_t>(
          numberings[part].index_of(fibers.keys[fiber * fibers.width + part]));
    }
  }
};

}  // namespace modeweave::detail::cuda
