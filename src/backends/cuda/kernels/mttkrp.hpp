// MTTKRP over Bit-IF blocks, and the sums that follow it in ALS.
#pragma once

#include "backends/cuda/kernels/decode.hpp"
#include "objective/losses/poisson.hpp"

namespace modeweave::detail::cuda {

// Atomic adds to one row take turns. So the first rows, which are the busiest when rows are
// numbered by frequency, have several copies, and neighbouring blocks use different ones.
struct BusyRows {
  void* copies;
  unsigned count;  // A power of two.
  Index rows;
};

// Each team of `lanes` threads takes a stretch of the block, one column to a thread, and sums each
// run of one target row in a register.
struct MttkrpBlocks {
  static constexpr unsigned kThreads = kDecodeThreads;
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  DeviceBlocks tensor;
  double scale;
  unsigned target, rank, stride, lanes;
  // The other levels, and their factors.
  unsigned levels[kMaxOrder - 1];
  const void* factors[kMaxOrder - 1];
  void* sums;
  BusyRows busy;
  // With `ratios`, each value is first divided by the model's.
  bool ratios;
  DeviceFactors model;

  template <class N>
  using Shared = DecodedBlock<typename N::Real>;

  [[nodiscard]] std::size_t blocks() const { return tensor.count; }

  template <class N, class Block>
  MODEWEAVE_SHARED void run(Block& block, Shared<N>& shared) const {
    const unsigned count = shared.decode(block, tensor, scale);
    if (ratios) {
      block.each([&](unsigned thread) {
        for (unsigned i = thread; i < count; i += kThreads)
          shared.values[i] /=
              model.value_at(shared, tensor.order, i) + kLeastModelValue<typename N::Real>;
      });
    }
    const unsigned stretch = (count * lanes + kThreads - 1) / kThreads;
    block.each([&](unsigned thread) {
      const unsigned begin = thread / lanes * stretch;
      const unsigned end = begin + stretch < count ? begin + stretch : count;
      for (unsigned col = thread % lanes; col < rank && begin < end; col += lanes) {
        if (tensor.order == 3) {
          add_stretch<2>(shared, block.index, begin, end, col);
        } else if (tensor.order == 4) {
          add_stretch<3>(shared, block.index, begin, end, col);
        } else {
          add_stretch<kMaxOrder - 1>(shared, block.index, begin, end, col);
        }
      }
    });
  }

  template <unsigned Others, class T>
  MODEWEAVE_SHARED void add_stretch(const DecodedBlock<T>& shared, std::size_t block,
                                    unsigned begin, unsigned end, unsigned col) const {
    constexpr unsigned kAhead = 4;  // Loads in flight.
    T* const rare = static_cast<T*>(sums) + col;
    T* const copy =
        static_cast<T*>(busy.copies) + (block & (busy.count - 1)) * busy.rows * stride + col;
    Index row = shared.row(target, begin);
    T sum = 0;
    const auto flush = [&] {
      atomic_add((row < busy.rows ? copy : rare) + std::size_t{row} * stride, sum);
    };
    for (unsigned first = begin; first < end; first += kAhead) {
      T terms[kAhead];
      MODEWEAVE_UNROLL
      for (unsigned j = 0; j < kAhead; ++j) {
        const unsigned i = first + j < end ? first + j : first;
        terms[j] = shared.values[i];
        MODEWEAVE_UNROLL
        for (unsigned other = 0; other < Others; ++other) {
          if (Others > 3 && other + 1 >= tensor.order) break;
          const std::size_t index = shared.row(levels[other], i);
          terms[j] *= static_cast<const T*>(factors[other])[index * stride + col];
        }
      }
      MODEWEAVE_UNROLL
      for (unsigned j = 0; j < kAhead; ++j) {
        if (first + j >= end) break;
        const Index next = shared.row(target, first + j);
        if (next != row) {
          flush();
          row = next;
          sum = 0;
        }
        sum += terms[j];
      }
    }
    flush();
  }
};

// Moves the busy rows' copies into the sums, and clears them for the next time.
struct FoldBusyRows : FlatKernel<FoldBusyRows> {
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  std::size_t count;
  BusyRows busy;
  void* sums;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t item) const {
    N* const copies = static_cast<N*>(busy.copies) + item;
    N sum{};
    for (unsigned copy = 0; copy < busy.count; ++copy) sum = sum + copies[copy * count];
    for (unsigned copy = 0; copy < busy.count; ++copy) copies[copy * count] = N{};
    static_cast<N*>(sums)[item] = sum;
  }
};

// Adds up `parts` arrays of `count` numbers, in double precision.
struct AddParts : FlatKernel<AddParts> {
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  std::size_t count, parts;
  const void* in;
  double* out;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t item) const {
    double sum = 0;
    for (std::size_t part = 0; part < parts; ++part)
      sum += static_cast<const N*>(in)[part * count + item].re();
    out[item] = sum;
  }
};

}  // namespace modeweave::detail::cuda
