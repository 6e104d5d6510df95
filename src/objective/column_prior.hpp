#pragma once

#include <algorithm>

namespace modeweave::detail {

// What a column's numbers tend to be.
struct ColumnPrior {
  double mean = 0;
  double variance = 1;

  // From a column's sum and sum of squares. The mean counts one more row, of zeros, so that a short
  // mode's variance cannot collapse.
  static ColumnPrior of(double sum, double squares, double rows) {
    const double mean = sum / (rows + 1);
    return {mean, std::max((squares - mean * sum) / rows, 1e-100)};
  }
};

}  // namespace modeweave::detail
