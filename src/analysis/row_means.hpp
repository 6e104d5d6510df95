// A model of sums says little of the single rows that were summed. Those are judged by the means of
// the one mode whose labels tell most about them.
#pragma once

#include "modeweave/scoring.hpp"

namespace modeweave::detail {

struct RowMeans {
  std::size_t mode = 0;
  std::vector<double> means;
  double deviation = 0;
};

// From each index's sum of values and number of rows, and the sum of all the rows' squares.
RowMeans best_row_means(const Marginals& sums, const Marginals& rows, double squares);

}  // namespace modeweave::detail
