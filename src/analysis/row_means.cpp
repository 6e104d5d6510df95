#include "analysis/row_means.hpp"

#include <cmath>
#include <numeric>

namespace modeweave::detail {

RowMeans best_row_means(const Marginals& sums, const Marginals& rows, double squares) {
  const double count = std::reduce(rows[0].begin(), rows[0].end());
  const double mean = std::reduce(sums[0].begin(), sums[0].end()) / count;
  RowMeans best{0, {}, HUGE_VAL};
  for (std::size_t mode = 0; mode < sums.size(); ++mode) {
    std::vector<double> means;
    double left = squares;
    double freedom = count;
    for (std::size_t i = 0; i < sums[mode].size(); ++i) {
      means.push_back(rows[mode][i] > 0 ? sums[mode][i] / rows[mode][i] : mean);
      left -= means[i] * sums[mode][i];
      freedom -= rows[mode][i] > 0 ? 1 : 0;
    }
    const double deviation = std::sqrt(std::max(left, 1e-14 * squares) / std::max(freedom, 1.0));
    if (mode == 0 || deviation < best.deviation) best = {mode, std::move(means), deviation};
  }
  return best;
}

}  // namespace modeweave::detail
