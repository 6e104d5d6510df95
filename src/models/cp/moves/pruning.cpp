#include "models/cp/moves/pruning.hpp"

#include <cmath>

#include "core/blas.hpp"

namespace modeweave::detail {
namespace {

constexpr double kRidge = 1e-5;  // Above float32's rounding.

}  // namespace

Pruning::Pruning(std::vector<double> weights, Matrix<double> cosines)
    : weights_(std::move(weights)), inverse_(std::move(cosines)) {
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

Cut cheapest_cut(const std::vector<Columns>& modes, std::size_t mode, const ModeOrder& alive,
                 std::size_t count) {
  const std::size_t size = alive.size();
  Matrix<double> inverse(size, size, 1);
  Matrix<double> gram(size, size, 1);
  for (std::size_t m = 0; m < modes.size(); ++m) {
    for (std::size_t i = 0; i < size; ++i) {
      for (std::size_t j = 0; j < size; ++j) {
        (m == mode ? gram : inverse)(i, j) *= modes[m].cosines(alive[i], alive[j]);
        gram(i, j) *= modes[m].norms[alive[i]] * modes[m].norms[alive[j]];
      }
    }
  }
  for (std::size_t i = 0; i < size; ++i) inverse(i, i) = 1 + kRidge;
  Cut cut{0, mode};
  if (!invert_positive_definite(inverse)) {
    cut.loss = HUGE_VAL;
    inverse = Matrix<double>(size, size, 0);
    for (std::size_t i = 0; i < size; ++i) inverse(i, i) = 1;
  }
  ModeOrder left = natural_order(size);
  while (cut.components.size() < count) {
    const auto loss = [&](std::size_t i) { return gram(i, i) / inverse(i, i); };
    const std::size_t worst = std::ranges::min(left, {}, loss);
    cut.loss += loss(worst);
    cut.components.push_back(alive[worst]);
    std::erase(left, worst);
    for (const std::size_t i : left) {
      for (const std::size_t j : left) {
        const double a = inverse(i, worst) / inverse(worst, worst);
        const double b = inverse(j, worst) / inverse(worst, worst);
        gram(i, j) += a * b * gram(worst, worst) - a * gram(worst, j) - b * gram(i, worst);
        inverse(i, j) -= a * inverse(worst, j);
      }
    }
  }
  return cut;
}

}  // namespace modeweave::detail
