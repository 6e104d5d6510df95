// The moves that take a CP model out of a poor minimum. Each serves every solver that it suits.
#pragma once

#include "models/cp/solvers/solver.hpp"

namespace modeweave::detail {

// The fit must outlive the search.
void add_moves(Search& search, const Shape& shape, const Fit& fit, Method method);

}  // namespace modeweave::detail
