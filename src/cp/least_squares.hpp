#pragma once

#include <span>

#include "kernels/cp_workspace.hpp"

namespace modeweave::detail {

// The rule that solves `row times normal = MTTKRP row`, where `normal` is positive semi-definite
// with a diagonal of ones or zeros. If it is singular to within `epsilon`, the precision that the
// rule will run in, the solution is the one of least norm.
RowRule least_squares_rule(Matrix<double> normal, double epsilon);

// matrix(i, j) *= rows[i] * cols[j]
void scale_sides(Matrix<double>& matrix, std::span<const double> rows,
                 std::span<const double> cols);

}  // namespace modeweave::detail
