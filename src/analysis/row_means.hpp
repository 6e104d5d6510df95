// A model of sums says little of the single rows that were summed. Those are judged by the means of
// the one mode whose labels tell most about them.
#pragma once

#include "modeweave/scoring.hpp"

namespace modeweave::detail {

struct RowMeans {
  std::vector<double> means;
  double deviation = 0;
};

// From each index's sum of values and number of rows, and the sum of all the rows' squares.
RowMeans row_means(std::span<const double> sums, std::span<const double> rows, double squares);

// Of the rows of both, with their counts by label. The later one may have more labels.
RowMeans pooled(const RowMeans& earlier, std::span<const double> earlier_rows, RowMeans later,
                std::span<const double> later_rows);

}  // namespace modeweave::detail
