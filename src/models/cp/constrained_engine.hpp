// Some constraints need a whole column, so no rule for a row can keep them. This engine wraps any
// other, takes such a mode's sums from it, and updates that mode a column at a time on the host.
#pragma once

#include "models/cp/fit.hpp"

namespace modeweave::detail {

// For each smooth mode, each column's last strength.
using Strengths = std::map<std::size_t, std::vector<double>>;

// Gives the engine itself if the fit has no such constraint.
template <class T>
std::unique_ptr<Engine<T>> with_constraints(std::unique_ptr<Engine<T>> engine, const Fit& fit,
                                            std::function<double()> noise_variance,
                                            Strengths& strengths);

}  // namespace modeweave::detail
