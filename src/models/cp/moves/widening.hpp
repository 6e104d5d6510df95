// Widening and pruning. A fit with spare components finds more of the data's parts than one
// without, since a part needs only one of them to settle on it. Those that are missed least then
// go.
#pragma once

#include "models/cp/solvers/solver.hpp"

namespace modeweave::detail {

bool is_worth_widening(const Shape& shape, const Fit& fit);

// Nothing, if one large part, such as a mean, hides the others, or if a component dies.
template <class T>
std::optional<CpParameters> widened_start(const EngineMakerOf<T>& make,
                                          const CoreEngineMaker& make_core, const Shape& shape,
                                          const Fit& fit, Method method);

}  // namespace modeweave::detail
