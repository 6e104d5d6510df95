#pragma once

#include <vector>

#include "modeweave/cp.hpp"

namespace modeweave::detail {

// Gives the model's columns unit norm, sorts them by weight, and flips signs in pairs so that
// columns lean positive. `norms` has each mode's column norms, and `weights` are for unit ones.
template <class T>
void put_in_standard_form(CpModel<T>& model, const std::vector<double>& weights,
                          const std::vector<std::vector<double>>& norms, int threads);

}  // namespace modeweave::detail
