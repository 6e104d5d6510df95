#pragma once

#include "backends/cuda/kernels/block.hpp"
#include "objective/row_updates.hpp"

namespace modeweave::detail::cuda {

// Atomic adds to one total take turns, so neighbouring rows add to different copies.
inline constexpr std::size_t kTotalCopies = 64;

// Applies a rule to `count` rows, one to a thread.
template <class Rule>
struct UpdateRows : FlatKernel<UpdateRows<Rule>> {
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  std::size_t count, stride;
  Rule rule;
  void* rows;
  void* variances;  // Or the boosts.
  void* sums;  // Beside the rows. Or a PosteriorStep's equations, or an Extrapolation's previous
               // rows.
  double* totals;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t item) const {
    using T = typename N::Real;
    double* const copy = totals + item % kTotalCopies * rule.total_count();
    const auto add = [copy](std::size_t i, double number) { atomic_add(copy + i, number); };
    T* const row = static_cast<T*>(rows) + item * stride;
    if constexpr (std::is_same_v<Rule, PosteriorStep>) {
      const NormalEquations layout(rule.rank, stride);
      rule.apply(row, static_cast<T*>(variances) + item * stride,
                 static_cast<double*>(sums) + item * layout.size(), layout, add);
    } else {
      T* const beside = static_cast<T*>(sums) + item * stride;
      if constexpr (std::is_same_v<Rule, MultiplicativeStep>) {
        for (std::size_t r = 0; rule.is_boosted && r < rule.rank; ++r)
          beside[r] *= static_cast<T*>(variances)[item * stride + r];
      }
      rule.apply(row, beside, add);
    }
  }
};

}  // namespace modeweave::detail::cuda
