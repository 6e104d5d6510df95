#include "analysis/row_means.hpp"

#include <cmath>
#include <numeric>

namespace modeweave::detail {

RowMeans row_means(std::span<const double> sums, std::span<const double> rows, double squares) {
  const double count = std::reduce(rows.begin(), rows.end());
  const double mean = std::reduce(sums.begin(), sums.end()) / count;
  RowMeans found;
  double left = squares;
  double freedom = count;
  for (std::size_t i = 0; i < sums.size(); ++i) {
    left -= found.means.emplace_back(rows[i] > 0 ? sums[i] / rows[i] : mean) * sums[i];
    freedom -= rows[i] > 0 ? 1 : 0;
  }
  // If no label has two rows, the means say nothing of another row.
  found.deviation =
      std::sqrt(freedom > 0 ? std::max(left, 1e-14 * squares) / freedom : squares / count);
  return found;
}

RowMeans pooled(const RowMeans& earlier, std::span<const double> earlier_rows, RowMeans later,
                std::span<const double> later_rows) {
  double squares = 0;
  double freedom = 0;
  for (std::size_t i = 0; i < later.means.size(); ++i) {
    const double a = i < earlier.means.size() ? earlier_rows[i] : 0;
    const double b = later_rows[i];
    squares += std::max(a - 1, 0.0) * std::pow(earlier.deviation, 2) +
               std::max(b - 1, 0.0) * std::pow(later.deviation, 2);
    freedom += std::max(a + b - 1, 0.0);
    if (a == 0) continue;
    squares += a * b / (a + b) * std::pow(later.means[i] - earlier.means[i], 2);
    later.means[i] = std::lerp(earlier.means[i], later.means[i], b / (a + b));
  }
  if (freedom > 0)
    later.deviation = std::max(std::sqrt(squares / freedom), 1e-7 * earlier.deviation);
  return later;
}

}  // namespace modeweave::detail
