#include "objective/prox/orthogonal.hpp"

#include <algorithm>
#include <cmath>

#include "dense/factors.hpp"

namespace modeweave::detail {

// The directions are a Procrustes problem, given the lengths, which then follow from them.
void make_orthogonal(Matrix<double>& factor, const Matrix<double>& wanted,
                     const std::vector<double>& weights) {
  const std::size_t rank = factor.cols();
  Factor overlap = cross_product(wanted, wanted);
  std::vector<double> scales(rank);
  for (std::size_t r = 0; r < rank; ++r) scales[r] = weights[r] * std::sqrt(overlap(r, r));
  for (int pass = 0; pass < 3; ++pass) {
    factor = polar_factor(with_columns_scaled(wanted, scales.data()));
    overlap = cross_product(factor, wanted);
    for (std::size_t r = 0; r < rank; ++r) scales[r] = weights[r] * overlap(r, r);
  }
  for (std::size_t r = 0; r < rank; ++r) scales[r] = overlap(r, r);
  factor = with_columns_scaled(std::move(factor), scales.data());
}

// Whatever the rows share off H's diagonal adds nothing to the loss of such a factor. A diagonal
// matrix majorises the rest, and does so exactly if no cell is unknown.
void descend_orthogonally(
    Matrix<double>& factor, Rows<const double> rights,
    const std::function<double(std::size_t, std::size_t, std::size_t)>& curvature) {
  constexpr int kSteps = 8;
  const std::size_t rows = factor.rows();
  const std::size_t rank = factor.cols();
  Factor mean(rank, rank, 0);
  for (std::size_t n = 0; n < rows * rank * rank; ++n)
    mean.data()[n % (rank * rank)] +=
        curvature(n / rank / rank, n / rank % rank, n % rank) / static_cast<double>(rows);
  const auto own = [&](std::size_t i, std::size_t r, std::size_t s) {
    return curvature(i, r, s) - (r == s ? 0 : mean(r, s));
  };
  std::vector<double> bounds(rank);
  bool is_exact = true;
  for (std::size_t n = 0; n < rows * rank; ++n) {
    const std::size_t r = n % rank;
    double sum = 0;
    for (std::size_t s = 0; s < rank; ++s)
      sum +=
          mean(s, s) > 0 ? std::abs(own(n / rank, r, s)) * std::sqrt(mean(r, r) / mean(s, s)) : 0;
    bounds[r] = std::max(bounds[r], sum);
    is_exact = is_exact && std::abs(sum - mean(r, r)) <= 1e-9 * sum;
  }
  // A column that the loss does not bind stays as near to itself as the others allow.
  const double largest = std::ranges::max(bounds);
  std::vector<double> weights = bounds;
  std::ranges::replace(weights, 0.0, largest > 0 ? 1e-9 * largest : 1);
  for (int step = 0; step < (is_exact ? 1 : kSteps); ++step) {
    Factor wanted = factor;
    for (std::size_t i = 0; i < rows; ++i) {
      for (std::size_t r = 0; r < rank; ++r) {
        double slope = rights[i][r];
        for (std::size_t s = 0; s < rank; ++s) slope -= own(i, r, s) * factor(i, s);
        if (bounds[r] > 0) wanted(i, r) += slope / bounds[r];
      }
    }
    make_orthogonal(factor, wanted, weights);
  }
}

}  // namespace modeweave::detail
