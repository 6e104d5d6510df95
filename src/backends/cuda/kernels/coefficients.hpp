// A rule's coefficients, from the summaries of updates that the host has not yet heard of.
#pragma once

#include "backends/cuda/kernels/block.hpp"
#include "objective/row_updates.hpp"

namespace modeweave::detail::cuda {

// The other modes' Gram matrices, or their column sums. The rest are null.
struct OtherModes {
  const double* numbers[kMaxOrder];

  [[nodiscard]] MODEWEAVE_SHARED double product_at(std::size_t place) const {
    double product = 1;
    for (const double* const own : numbers) product *= own != nullptr ? own[place] : 1;
    return product;
  }
};

struct SetExtrapolation : FlatKernel<SetExtrapolation> {
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  std::size_t count;  // The rank.
  ColumnSize kind;
  const double* gram;
  const double* totals;
  double* coefficients;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t r) const {
    Extrapolation::set_column<typename N::Real>(count, r, column_size(kind, count, r, gram, totals),
                                                coefficients);
  }
};

struct SetProximalStep : FlatKernel<SetProximalStep> {
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  std::size_t count;
  OtherModes grams;
  const double* penalties;  // Each column's L1 and L2.
  double* coefficients;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t r) const {
    ProximalStep::set_column<typename N::Real>(
        count, r, [&](std::size_t s) { return grams.product_at(r * count + s); }, penalties[2 * r],
        penalties[2 * r + 1], coefficients);
  }
};

struct SetMultiplicativeStep : FlatKernel<SetMultiplicativeStep> {
  static constexpr bool kRealOnly = true;
  static constexpr Scalar scalar = Scalar::float64;

  std::size_t count;
  OtherModes sums;
  double* coefficients;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t r) const {
    MultiplicativeStep::set_column(count, r, sums.product_at(r), coefficients);
  }
};

inline constexpr std::size_t kMostInvertedRank = 64;

// One block inverts the cosines by Gauss-Jordan elimination. It leaves out a column that the
// earlier ones already span, which still gives a least-squares solution.
struct SetLinearSolve {
  static constexpr unsigned kThreads = 256;
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  unsigned rank;
  OtherModes grams;
  // The weights, and then their floor. If an earlier solve is given, the weights are its own.
  const double* weights;
  const double* earlier_gram;
  const double* earlier_scales;
  double epsilon;
  double* scales;  // Of the new columns.
  void* matrix;

  template <class N>
  struct Shared {
    double cosines[kMostInvertedRank * kMostInvertedRank];
    double inverse_norms[kMostInvertedRank];
    double row[kMostInvertedRank];
    double column[kMostInvertedRank];
  };

  [[nodiscard]] static std::size_t blocks() { return 1; }

  template <class N, class Block>
  MODEWEAVE_SHARED void run(Block& block, Shared<N>& shared) const {
    const auto each_entry = [&](const auto& body) {
      block.each([&](unsigned thread) {
        for (unsigned at = thread; at < rank * rank; at += kThreads) body(at, at / rank, at % rank);
      });
    };
    block.each([&](unsigned r) {
      if (r >= rank) return;
      const double square = grams.product_at(r * rank + r);
      shared.inverse_norms[r] = square > 0 ? 1 / std::sqrt(square) : 0;
      const double weight = earlier_gram != nullptr
                                ? std::sqrt(earlier_gram[r * rank + r]) / earlier_scales[r]
                                : weights[r];
      scales[r] = LinearSolve::column_scale(weight, weights[rank]);
    });
    each_entry([&](unsigned at, unsigned i, unsigned j) {
      shared.cosines[at] = grams.product_at(at) * shared.inverse_norms[i] * shared.inverse_norms[j];
    });
    for (unsigned k = 0; k < rank; ++k) {
      block.each([&](unsigned i) {
        if (i >= rank) return;
        const double pivot = shared.cosines[k * rank + k];
        const double inverse = pivot > epsilon * rank ? 1 / pivot : 0;
        shared.row[i] = (i == k ? 1 : shared.cosines[k * rank + i]) * inverse;
        shared.column[i] = shared.cosines[i * rank + k];
      });
      each_entry([&](unsigned at, unsigned i, unsigned j) {
        shared.cosines[at] =
            i == k ? shared.row[j]
                   : (j == k ? 0 : shared.cosines[at]) - shared.column[i] * shared.row[j];
      });
    }
    each_entry([&](unsigned at, unsigned i, unsigned j) {
      static_cast<typename N::Real*>(matrix)[at] =
          static_cast<typename N::Real>(shared.inverse_norms[i] * shared.cosines[at] * scales[j]);
    });
  }
};

}  // namespace modeweave::detail::cuda
