// The moves that take a CP model out of a poor minimum. Each serves every solver that it suits.
#pragma once

#include "models/cp/solvers/solver.hpp"

namespace modeweave::detail {

// If one sweep fits this well, the data is mostly one component, such as a large mean.
inline constexpr double kDominatedFit = 0.9;

// The fit must outlive the search.
void add_moves(Search& search, const Shape& shape, const Fit& fit, Method method);

}  // namespace modeweave::detail
