#include "models/cp/moves/pruning.hpp"

#include <cmath>

#include "core/blas.hpp"

namespace modeweave::detail {

Pruning::Pruning(std::vector<double> weights, Matrix<double> cosines)
    : weights_(std::move(weights)), inverse_(std::move(cosines)) {
  constexpr double kRidge = 1e-5;  // Above float32's rounding.
  for (std::size_t r = 0; r < weights_.size(); ++r) inverse_(r, r) = 1 + kRidge;
  if (!invert_positive_definite(inverse_)) inverse_ = {weights_.size(), weights_.size(), 0};
}

std::pair<std::size_t, double> Pruning::cheapest() const {
  std::pair<std::size_t, double> least{0, HUGE_VAL};
  for (std::size_t r = 0; r < weights_.size(); ++r) {
    const double loss =
        inverse_(r, r) > 0 ? std::abs(weights_[r]) / std::sqrt(inverse_(r, r)) : HUGE_VAL;
    if (loss < least.second) least = {r, loss};
  }
  return least;
}

void Pruning::drop(std::size_t component) {
  const std::size_t rank = weights_.size();
  const std::vector<double> row(&inverse_(component, 0), &inverse_(component, 0) + rank);
  const double weight = weights_[component];
  for (std::size_t r = 0; r < rank; ++r) {
    const double share = row[r] / row[component];
    weights_[r] -= share * weight;
    for (std::size_t s = 0; s < rank; ++s) inverse_(r, s) -= share * row[s];
  }
}

}  // namespace modeweave::detail
