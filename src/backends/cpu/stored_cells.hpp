// Sums that go by a sparse tensor's stored cells alone.
#pragma once

#include "backends/cpu/slice_order.hpp"
#include "objective/posterior_step.hpp"

namespace modeweave::detail {

// Padded rows, for each level.
template <class T>
struct LevelFactors {
  std::size_t rank;
  std::size_t order;
  bool is_cached;  // Whether they are small enough to stay in the second cache.
  const T* means[kMaxOrder];
  const T* variances[kMaxOrder];
};

template <class T>
LossSums sum_loss(const Bitif& tensor, double scale, const LevelFactors<T>& factors,
                  LossFunction loss, int threads);

template <class T>
void sum_normal_equations(const SliceOrder& cells, double scale, const LevelFactors<T>& factors,
                          LossFunction loss, std::size_t level, const BandVisitor& visit);

}  // namespace modeweave::detail
