// One row of a factor, given the stored cells of its slice.
#pragma once

#include <vector>

#include "kernels/slice_backend.hpp"

namespace modeweave::detail {

// A penalty of stiffness[r] (a[r] - centre[r])^2 / 2 + l1 |a[r]| on each row a.
struct RowPrior {
  std::vector<double> centre;
  std::vector<double> stiffness;
  double l1 = 0;
  bool nonnegative = false;
};

// Replaces `row` with the best one. `equations` is one slice's NormalEquations, and is spoilt.
// `curvature` gets the penalised diagonal.
void solve_row(double* equations, NormalEquations layout, const RowPrior& prior, double* row,
               double* curvature);

}  // namespace modeweave::detail
