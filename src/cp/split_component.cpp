#include "cp/split_component.hpp"

#include <algorithm>
#include <cmath>

#include "core/random.hpp"
#include "core/shape.hpp"
#include "cp/columns.hpp"

namespace modeweave::detail {
namespace {

// The dropped component leaves this trace, as it may be the only one to cover some cells.
constexpr double kTrace = 1e-3;

std::vector<double> entropies(const Matrix<double>& factor, const std::vector<double>& sums) {
  std::vector<double> totals(factor.cols());
  for (std::size_t i = 0; i < factor.rows(); ++i) {
    for (std::size_t r = 0; r < factor.cols(); ++r) {
      if (const double share = factor(i, r) / sums[r]; share > 0)
        totals[r] -= share * std::log(share);
    }
  }
  return totals;
}

}  // namespace

void split_component(std::vector<Matrix<double>>& factors, std::size_t choice, std::uint64_t seed) {
  const std::size_t rank = factors[0].cols();
  std::vector<std::vector<double>> sums;
  std::vector<double> counts(rank, 1);
  std::vector<double> least_entropies(rank, HUGE_VAL);
  for (const Matrix<double>& factor : factors) {
    const std::vector<double> found =
        entropies(factor, sums.emplace_back(column_sums(factor.view())));
    for (std::size_t r = 0; r < rank; ++r) {
      counts[r] *= sums.back()[r];
      // A mode with one index can tell no components apart.
      if (factor.rows() > 1) least_entropies[r] = std::min(least_entropies[r], found[r]);
    }
  }
  // A heavy component that is spread out in every mode is the likeliest to be two in one.
  const auto dropped = static_cast<std::size_t>(std::ranges::min_element(counts) - counts.begin());
  std::vector<std::size_t> others = natural_order(rank);
  std::erase(others, dropped);
  std::ranges::stable_sort(others, std::greater{}, [&](std::size_t r) {
    return counts[r] > 0 ? counts[r] * (least_entropies[r] + 1e-6) : 0;
  });
  const std::size_t parent = others[choice];
  for (std::size_t mode = 0; mode < factors.size(); ++mode) {
    const double trace =
        counts[dropped] > 0 ? kTrace * sums[mode][parent] / sums[mode][dropped] : 0;
    const double size = mode == 0 ? 1 : 2;  // Each half gets half of the count.
    for (std::size_t i = 0; i < factors[mode].rows(); ++i) {
      double* const row = &factors[mode](i, 0);
      const double share = std::abs(uniform(mix(mix(seed) + mode) + i));
      row[dropped] = size * share * row[parent] + trace * row[dropped];
      row[parent] *= size * (1 - share);
    }
  }
}

}  // namespace modeweave::detail
