// Known cells, indexed once, so that a recommendation can leave them out at no cost.
#pragma once

#include "modeweave/matrix.hpp"

namespace modeweave {

class Exclusions {
 public:
  /// Of nothing.
  Exclusions() = default;
  /// `cells` has a row for each. One is left out of a query's answers along `mode` if the two have
  /// the same index in each of the `given` modes.
  Exclusions(MatrixView<std::int64_t> cells, std::size_t mode, std::vector<std::size_t> given);

  /// For one row of the queries. They ascend.
  [[nodiscard]] std::vector<std::int64_t> of(MatrixView<std::int64_t> queries,
                                             std::size_t row) const;

 private:
  [[nodiscard]] std::size_t bucket(MatrixView<std::int64_t> cells, std::size_t row) const;

  std::vector<std::size_t> given_;
  std::vector<std::size_t> starts_;  // Of each bucket's entries.
  Matrix<Index> entries_;            // The given indices, and then the one to leave out.
};

struct TopIndices {
  /// One row a query, best first. A row ends with -1 if too few are left.
  Matrix<std::int64_t> indices;
  Matrix<double> expected;
};

}  // namespace modeweave
