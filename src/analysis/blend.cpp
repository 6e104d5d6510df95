#include "analysis/blend.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <unordered_map>

namespace modeweave::detail {
namespace {

using Errors = std::vector<double>;

// Adds whichever method helps most, a few times over. Such coarse weights fit little noise.
Blend greedy_blend(const std::vector<Errors>& errors) {
  constexpr int kSteps = 10;
  Blend best;
  std::vector<double> votes(errors.size());
  Errors sum(errors[0].size());
  Errors next(sum.size());
  for (int step = 1; step <= kSteps; ++step) {
    std::pair<double, std::size_t> chosen{HUGE_VAL, 0};
    for (std::size_t method = 0; method < errors.size(); ++method) {
      std::ranges::transform(sum, errors[method], next.begin(), std::plus{});
      chosen = std::min(chosen, {root_mean_square(next) / step, method});
    }
    std::ranges::transform(sum, errors[chosen.second], sum.begin(), std::plus{});
    ++votes[chosen.second];
    if (!(chosen.first < best.rmse)) continue;
    best = {votes, chosen.first};
    for (double& weight : best.weights) weight /= step;
  }
  return best;
}

Errors blended(const std::vector<Errors>& errors, const std::vector<double>& weights) {
  Errors sum(errors[0].size());
  for (std::size_t method = 0; method < errors.size(); ++method) {
    for (std::size_t cell = 0; cell < sum.size(); ++cell)
      sum[cell] += weights[method] * errors[method][cell];
  }
  return sum;
}

// It must gain three standard errors, as it is the best of many, or else halve the squared error.
// The cells of one gap err together, so gaps are what is counted.
bool is_clearly_better(const Errors& challenger, const Errors& usual,
                       const std::vector<std::size_t>& gap_of_cell) {
  if (std::numbers::sqrt2 * root_mean_square(challenger) < root_mean_square(usual)) return true;
  std::unordered_map<std::size_t, double> gains;
  for (std::size_t cell = 0; cell < usual.size(); ++cell)
    gains[gap_of_cell[cell]] += usual[cell] * usual[cell] - challenger[cell] * challenger[cell];
  double total = 0;
  double squares = 0;
  for (const auto& [gap, gain] : gains) {
    total += gain;
    squares += gain * gain;
  }
  return total >
         3 * std::sqrt(std::max(squares - total * total / static_cast<double>(gains.size()), 0.0));
}

}  // namespace

double root_mean_square(const std::vector<double>& errors) {
  return std::sqrt(std::inner_product(errors.begin(), errors.end(), errors.begin(), 0.0) /
                   static_cast<double>(errors.size()));
}

Blend best_blend(const std::vector<Errors>& errors, const std::vector<std::size_t>& usual,
                 const std::vector<std::size_t>& gap_of_cell) {
  Blend chosen = greedy_blend(errors);
  if (usual.empty()) return chosen;
  std::vector<double> even(errors.size());
  for (const std::size_t method : usual) even[method] = 1 / static_cast<double>(usual.size());
  const Errors of_usual = blended(errors, even);
  if (is_clearly_better(blended(errors, chosen.weights), of_usual, gap_of_cell)) return chosen;
  return {even, root_mean_square(of_usual)};
}

}  // namespace modeweave::detail
