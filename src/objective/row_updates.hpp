// The ways to turn sums over a slice into its row of a factor. The set is closed, so that a back
// end can fuse each with its sums.
//
// A rule is plain data. It points to its coefficients, which a back end may copy to its device. Its
// apply() changes one row, and calls add(i, number) to add to total i of all the rows.
#pragma once

#include <variant>

#include "objective/extrapolation.hpp"
#include "objective/multiplicative_step.hpp"
#include "objective/posterior_step.hpp"
#include "objective/proximal_step.hpp"

namespace modeweave::detail {

// Multiplies the MTTKRP's row by one or two square matrices in turn. That is a matrix product, so
// each back end has its own. The totals are the MTTKRP times the new factor, column by column.
struct LinearSolve {
  std::size_t rank;
  std::size_t steps;
  const double* coefficients;

  [[nodiscard]] const double* step(std::size_t s) const { return coefficients + s * rank * rank; }
  // Dividing by the last weights is what keeps the new columns' norms near 1.
  MODEWEAVE_SHARED static double column_scale(double weight, double floor) {
    return 1 / (weight < floor ? floor : weight);
  }
};

// Multiplies each column by its coefficient. It needs no sums.
struct Rescale {
  std::size_t rank;
  const double* coefficients;

  [[nodiscard]] std::size_t coefficient_count() const { return rank; }
  [[nodiscard]] MODEWEAVE_SHARED static std::size_t total_count() { return 0; }

  template <class T, class Add>
  MODEWEAVE_SHARED void apply(T* row, const T* /*sums*/, const Add& /*add*/) const {
    for (std::size_t r = 0; r < rank; ++r) row[r] = static_cast<T>(row[r] * coefficients[r]);
  }
};

using RowUpdate = std::variant<LinearSolve, ProximalStep, MultiplicativeStep, PosteriorStep,
                               Rescale, Extrapolation>;

}  // namespace modeweave::detail
