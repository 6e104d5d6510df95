// Small kernels over dense tensors and slices.
#pragma once

#include <numbers>

#include "backends/cuda/kernels/block.hpp"
#include "engine/consensus_step.hpp"
#include "engine/recovery_rule.hpp"

namespace modeweave::detail::cuda {

// Between the FFT of a tube's even cells followed by its odd ones reversed, and its orthonormal
// DCT, by Makhoul's method. An item is a frequency of a tube, and it updates that and its mirror.
struct DctTwiddle : FlatKernel<DctTwiddle> {
  Scalar scalar;  // Complex.
  std::size_t count, length;
  void* tubes;
  bool inverse;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t item) const {
    using T = typename N::Real;
    const std::size_t k = item % length;
    if (2 * k > length) return;
    N* const tube = static_cast<N*>(tubes) + (item - k);
    const auto n = static_cast<double>(length);
    if (k == 0) {
      tube[0] = tube[0] * static_cast<T>(inverse_root(n));
      return;
    }
    const double angle = std::numbers::pi * static_cast<double>(k) / (2 * n);
    const double scale = inverse_root(2 * n);
    const N w =
        N::of(static_cast<T>(std::cos(angle) * scale), static_cast<T>(-std::sin(angle) * scale));
    const N i = N::of(0, 1);
    const N low = tube[k];
    const N high = tube[length - k];
    tube[length - k] = inverse ? w * (low + i * high) : i * (w * low - w.conj() * high);
    tube[k] = inverse ? w.conj() * (low - i * high) : w * low + w.conj() * high;
  }
};

// For each slice, less another if there is one: a scale that brings it near 1, and its norm at
// that scale.
struct SliceSizes {
  static constexpr unsigned kThreads = 512;

  Scalar scalar;
  std::size_t count, entries;
  const void* slices;
  const void* less;
  double* scales;
  double* scaled_norms;

  template <class N>
  struct Shared {
    double largest[kThreads];
    double squares[kThreads];
  };

  [[nodiscard]] std::size_t blocks() const { return count; }

  template <class N, class Block>
  MODEWEAVE_SHARED void run(Block& block, Shared<N>& shared) const {
    using T = typename N::Real;
    const auto entry = [&](std::size_t i) {
      const N value = static_cast<const N*>(slices)[block.index * entries + i];
      return less != nullptr ? value - static_cast<const N*>(less)[block.index * entries + i]
                             : value;
    };
    block.each([&](unsigned thread) {
      T largest = 0;
      for (std::size_t i = thread; i < entries; i += kThreads)
        largest = std::fmax(largest, entry(i).size());
      shared.largest[thread] = largest;
    });
    reduce<kThreads>(block, shared.largest, [](double& a, double b) { a = std::fmax(a, b); });
    const T scale = unit_scale(static_cast<T>(shared.largest[0]));
    block.each([&](unsigned thread) {
      double squares = 0;
      for (std::size_t i = thread; i < entries; i += kThreads)
        squares += (entry(i) * scale).square();
      shared.squares[thread] = squares;
    });
    reduce<kThreads>(block, shared.squares, [](double& a, double b) { a += b; });
    block.each([&](unsigned thread) {
      if (thread != 0) return;
      scales[block.index] = scale;
      scaled_norms[block.index] = std::sqrt(shared.squares[0]);
    });
  }
};

// Applies a CellRule, leaving one CellTotals a block.
struct SweepCells {
  static constexpr unsigned kThreads = 256;
  static constexpr std::size_t kMostBlocks = 1024;

  Scalar scalar;
  std::size_t count;
  CellRule rule;
  void *data, *low_rank, *dual, *target;
  CellTotals* totals;

  template <class N>
  struct Shared {
    CellTotals totals[kThreads];
  };

  [[nodiscard]] constexpr std::size_t blocks() const {
    return count < kMostBlocks * kThreads ? ceil_div(count, kThreads) : kMostBlocks;
  }

  template <class N, class Block>
  MODEWEAVE_SHARED void run(Block& block, Shared<N>& shared) const {
    using Step = CellRule::Step;
    block.each([&](unsigned thread) {
      CellTotals sums{};
      for (std::size_t i = block.index * kThreads + thread; i < count; i += blocks() * kThreads) {
        if (rule.step == Step::survey) apply<Step::survey, N>(i, sums);
        if (rule.step == Step::start) apply<Step::start, N>(i, sums);
        if (rule.step == Step::update) apply<Step::update, N>(i, sums);
        if (rule.step == Step::finish) apply<Step::finish, N>(i, sums);
      }
      shared.totals[thread] = sums;
    });
    reduce<kThreads>(block, shared.totals, [](CellTotals& a, const CellTotals& b) { a.add(b); });
    block.each([&](unsigned thread) {
      if (thread == 0) totals[block.index] = shared.totals[0];
    });
  }

  template <CellRule::Step Which, class N>
  MODEWEAVE_SHARED void apply(std::size_t i, CellTotals& sums) const {
    rule.apply<Which>(static_cast<N*>(data)[i], static_cast<N*>(low_rank)[i],
                      static_cast<N*>(dual)[i], static_cast<N*>(target)[i], sums);
  }
};

struct StepToConsensus : FlatKernel<StepToConsensus> {
  static constexpr bool kRealOnly = true;
  static constexpr Scalar scalar = Scalar::float64;

  std::size_t count;
  ConsensusStep step;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t item) const {
    step.apply(item);
  }
};

}  // namespace modeweave::detail::cuda
