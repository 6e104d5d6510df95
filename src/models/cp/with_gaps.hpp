// CP's side of a fit with unknown cells.
#pragma once

#include "models/cp/solvers/solver.hpp"
#include "solve/gaps.hpp"

namespace modeweave::detail {

GapOptions gap_options(const Fit& fit);

Evaluator evaluator_of(CpParameters model);

// Row i of each factor is multiplied by its mode's number i.
template <class T>
void scale_rows(Matrix<T>& factor, std::span<const double> numbers) {
  for (std::size_t i = 0; i < std::min(factor.rows(), numbers.size()); ++i) {
    for (T& number : std::span(&factor(i, 0), factor.cols()))
      number = static_cast<T>(number * numbers[i]);
  }
}

// Undoes the labels' scales, and falls back if the model has lost.
template <class T>
void conclude(RawModel<T>& model, const Gaps& gaps, const Fit& fit);

}  // namespace modeweave::detail
