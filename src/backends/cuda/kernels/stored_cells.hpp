// Sums that go by a sparse tensor's stored cells alone.
#pragma once

#include <cstring>

#include "backends/cuda/kernels/decode.hpp"
#include "backends/cuda/kernels/update_rows.hpp"
#include "objective/posterior_step.hpp"

namespace modeweave::detail::cuda {

inline constexpr std::size_t kLossSums = sizeof(LossSums) / sizeof(double);

struct SumLoss {
  static constexpr unsigned kThreads = kDecodeThreads;
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  DeviceBlocks tensor;
  double scale;
  DeviceFactors model;
  LossFunction loss;
  double* copies;  // kTotalCopies of LossSums.

  template <class N>
  struct Shared {
    DecodedBlock<typename N::Real> cells;
    LossSums sums[kThreads];
  };

  [[nodiscard]] std::size_t blocks() const { return tensor.count; }

  template <class N, class Block>
  MODEWEAVE_SHARED void run(Block& block, Shared<N>& shared) const {
    const unsigned count = shared.cells.decode(block, tensor, scale);
    block.each([&](unsigned thread) {
      LossSums own{};
      for (unsigned i = thread; i < count; i += kThreads)
        own += loss.terms(shared.cells.values[i], model.value_at(shared.cells, tensor.order, i));
      shared.sums[thread] = own;
    });
    reduce<kThreads>(block, shared.sums, [](LossSums& a, const LossSums& b) { a += b; });
    block.each([&](unsigned thread) {
      if (thread >= kLossSums) return;
      double sum = 0;
      memcpy(&sum, reinterpret_cast<const char*>(shared.sums) + thread * sizeof sum, sizeof sum);
      atomic_add(copies + block.index % kTotalCopies * kLossSums + thread, sum);
    });
  }
};

// For a band of the target's rows. Each thread takes some of the equations' numbers, and sums each
// run of one row in a register.
struct SumNormalEquations {
  static constexpr unsigned kThreads = kDecodeThreads;
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  DeviceBlocks tensor;
  double scale;
  DeviceFactors means, variances;
  LossFunction loss;
  unsigned target;
  Index first_row, rows;
  NormalEquations layout;
  double* equations;

  template <class N>
  struct Shared {
    DecodedBlock<typename N::Real> cells;
    Reweighted terms[kBlockCapacity];
  };

  [[nodiscard]] std::size_t blocks() const { return tensor.count; }

  template <class N, class Block>
  MODEWEAVE_SHARED void run(Block& block, Shared<N>& shared) const {
    const auto& cells = shared.cells;
    const unsigned count = shared.cells.decode(block, tensor, scale);
    block.each([&](unsigned thread) {
      for (unsigned i = thread; i < count; i += kThreads)
        shared.terms[i] = loss.reweighted(cells.values[i], means.value_at(cells, tensor.order, i));
    });
    block.each([&](unsigned thread) {
      for (std::size_t place = thread; place <= layout.observations(); place += kThreads) {
        const auto left = static_cast<unsigned>(place / layout.stride);
        const auto right = static_cast<unsigned>(place % layout.stride);
        const bool in_matrix = place < layout.right_side();
        if (right >= means.rank || (in_matrix && left > right)) continue;
        double sum = 0;
        for (unsigned i = 0; i < count; ++i) {
          const Index row = cells.row(target, i) - first_row;
          if (row >= rows) continue;
          sum += term(cells, i, shared.terms[i], place, left, right);
          if (i + 1 < count && cells.row(target, i + 1) - first_row == row) continue;
          atomic_add(equations + row * layout.size() + place, sum);
          sum = 0;
        }
      }
    });
  }

  template <class T>
  [[nodiscard]] MODEWEAVE_SHARED double term(const DecodedBlock<T>& cells, unsigned i,
                                             Reweighted cell, std::size_t place, unsigned left,
                                             unsigned right) const {
    if (place == layout.observations()) return 1;
    T product = 1;
    T variance = 0;
    T other = 1;
    for (unsigned l = 0; l < tensor.order; ++l) {
      if (l == target) continue;
      const T mean = means.row<T>(l, cells.row(l, i))[right];
      if (place < layout.right_side()) {
        other *= means.row<T>(l, cells.row(l, i))[left];
      } else if (place >= layout.spread()) {
        const T posterior_variance = variances.row<T>(l, cells.row(l, i))[right];
        variance =
            variance * (mean * mean + posterior_variance) + product * product * posterior_variance;
      }
      product *= mean;
    }
    if (place >= layout.spread()) return cell.weight * variance;
    return cell.weight * product * (place < layout.right_side() ? other : cell.target);
  }
};

}  // namespace modeweave::detail::cuda
