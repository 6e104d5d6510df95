#include "models/cp/moves/merge_and_split.hpp"

#include <algorithm>
#include <cmath>

#include "core/random.hpp"
#include "core/shape.hpp"
#include "models/cp/columns.hpp"

namespace modeweave::detail {
namespace {

double entropy_term(double probability) {
  return probability > 0 ? -probability * std::log(probability) : 0;
}

// Makes each column sum to one, and gives each component's count.
std::vector<double> to_distributions(std::vector<Matrix<double>>& factors) {
  std::vector<double> counts(factors[0].cols(), 1);
  for (Matrix<double>& factor : factors) {
    std::vector<double> scales = column_sums(factor.view());
    for (std::size_t r = 0; r < counts.size(); ++r) {
      counts[r] *= scales[r];
      scales[r] = scales[r] > 1e-300 ? 1 / scales[r] : 0;
    }
    scale_columns(factor.data(), factor.rows(), factor.cols(), scales);
  }
  return counts;
}

// Two components that differ in one mode alone merge for nothing. Each further mode that tells
// them apart loses what it knew: which of the two an event is from.
std::pair<std::size_t, std::size_t> cheapest_merge(const std::vector<Matrix<double>>& factors,
                                                   const std::vector<double>& counts, int threads) {
  std::vector<Matrix<double>> overlaps;
  for (Matrix<double> roots : factors) {
    for (double& probability : std::span(roots.data(), roots.rows() * roots.cols()))
      probability = std::sqrt(probability);
    overlaps.push_back(gram_of(roots.view(), threads));
  }
  const Matrix<double> joint = gram_without(overlaps, overlaps.size());
  std::pair<std::size_t, std::size_t> cheapest{0, 1};
  double least = HUGE_VAL;
  for (std::size_t a = 0; a < counts.size(); ++a) {
    for (std::size_t b = a + 1; b < counts.size(); ++b) {
      double further_modes = joint(a, b) - 1;
      for (const Matrix<double>& overlap : overlaps) further_modes += 1 - overlap(a, b);
      const double both = counts[a] + counts[b];
      const double cost =
          further_modes * both * (entropy_term(counts[a] / both) + entropy_term(counts[b] / both));
      if (cost < least) {
        least = cost;
        cheapest = {a, b};
      }
    }
  }
  return cheapest;
}

// A heavy component that is spread out in every mode is the likeliest to be two in one.
std::vector<double> promise_of_splits(const std::vector<Matrix<double>>& factors,
                                      const std::vector<double>& counts) {
  std::vector<double> promise(counts.size(), HUGE_VAL);
  for (const Matrix<double>& factor : factors) {
    if (factor.rows() == 1) continue;  // It can tell no components apart.
    std::vector<double> entropies(counts.size(), 1e-6);
    for (std::size_t i = 0; i < factor.rows(); ++i) {
      for (std::size_t r = 0; r < counts.size(); ++r) entropies[r] += entropy_term(factor(i, r));
    }
    for (std::size_t r = 0; r < counts.size(); ++r)
      promise[r] = std::min(promise[r], counts[r] * entropies[r]);
  }
  return promise;
}

}  // namespace

void merge_and_split(std::vector<Matrix<double>>& factors, std::size_t choice, std::uint64_t seed,
                     int threads) {
  std::vector<double> counts = to_distributions(factors);
  const auto [merged, freed] = cheapest_merge(factors, counts, threads);
  std::vector<double> promise = promise_of_splits(factors, counts);
  promise[merged] = 0;  // Splitting it would only undo the merge.
  std::vector<std::size_t> others = natural_order(counts.size());
  std::erase(others, freed);
  std::ranges::stable_sort(others, std::greater{}, [&](std::size_t r) { return promise[r]; });
  const std::size_t parent = others[choice];

  counts[merged] += counts[freed];
  const double part = counts[freed] > 0 ? counts[freed] / counts[merged] : 0;
  counts[freed] = counts[parent] /= 2;
  for (std::size_t mode = 0; mode < factors.size(); ++mode) {
    for (std::size_t i = 0; i < factors[mode].rows(); ++i) {
      double* const row = &factors[mode](i, 0);
      row[merged] += part * (row[freed] - row[merged]);
      const double probability = 2 * uniform(mix(mix(seed) + mode) + i);
      row[freed] = probability * row[parent];
      row[parent] *= 2 - probability;
    }
  }
  scale_columns(factors[0].data(), factors[0].rows(), counts.size(), counts);
}

void perturb(std::vector<Matrix<double>>& factors, std::uint64_t seed) {
  constexpr double kPower = 0.2;
  to_distributions(factors);
  for (std::size_t mode = 0; mode < factors.size(); ++mode) {
    const double least = kEvenFraction / static_cast<double>(factors[mode].rows());
    std::uint64_t draw = mix(mix(seed) + mode);
    for (double& probability :
         std::span(factors[mode].data(), factors[mode].rows() * factors[0].cols()))
      probability = std::pow(probability + least, kPower) * uniform(draw++);
  }
}

}  // namespace modeweave::detail
