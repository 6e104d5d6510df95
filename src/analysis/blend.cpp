#include "analysis/blend.hpp"

#include <algorithm>
#include <map>
#include <numbers>
#include <numeric>
#include <unordered_map>

#include "core/random.hpp"
#include "core/shape.hpp"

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

Errors blended(const std::vector<Errors>& errors, const std::vector<double>& weights) {
  Errors sum(errors[0].size());
  for (std::size_t method = 0; method < errors.size(); ++method) {
    for (std::size_t cell = 0; cell < sum.size(); ++cell)
      sum[cell] += weights[method] * errors[method][cell];
  }
  return sum;
}

// Gaps err as wholes, so chance moves a sum over them, in the hidden sample and again in the real
// gaps. And where whole gaps differ more than as many scattered cells would, the real ones may
// share a cause, such as a holiday. Then no number of them averages that difference away.
std::pair<double, double> rmse_interval(const Errors& errors,
                                        const std::vector<std::size_t>& gap_of_cell,
                                        double real_cells) {
  constexpr double kStandardErrors = 1.645;  // For nine cases in ten.
  const double rmse = root_mean_square(errors);
  if (!(rmse > 0)) return {rmse, rmse};
  const auto cells = static_cast<double>(errors.size());
  // The variances of the squared error by chance, and of the logarithm of a gap's.
  const auto variances = [&](const ModeOrder& order) {
    std::map<std::size_t, std::pair<double, double>> gaps;  // Their squares and their cells.
    for (std::size_t cell = 0; cell < errors.size(); ++cell) {
      gaps[gap_of_cell[cell]].first += std::pow(errors[order[cell]] / rmse, 2);
      ++gaps[gap_of_cell[cell]].second;
    }
    double chance = 0;
    double logs[2] = {};
    for (const auto& [gap, own] : gaps) {
      chance += std::pow((own.first - own.second) / cells, 2) * (1 + cells / real_cells);
      const double logarithm = std::log(own.first / own.second + 0.01);
      logs[0] += own.second / cells * logarithm;
      logs[1] += own.second / cells * logarithm * logarithm;
    }
    return std::pair(chance, logs[1] - logs[0] * logs[0]);
  };
  ModeOrder order = natural_order(errors.size());
  const auto [chance, whole] = variances(order);
  std::ranges::sort(order, {}, [](std::size_t cell) { return mix(cell); });
  const double between = std::max(whole - variances(order).second, 0.0);
  const double factor = std::exp(kStandardErrors * (std::sqrt(chance) + std::sqrt(between)) / 2);
  return {rmse / factor, rmse * factor};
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
