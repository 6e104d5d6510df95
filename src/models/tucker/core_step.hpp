// The change D in a core that minimises <D, H D> / 2 - <negative_gradient, D>, where H is the
// Kronecker product of the Gram matrices.
#pragma once

#include "models/tucker/core.hpp"

namespace modeweave::detail {

Core times_each_axis(Core core, const std::vector<Matrix<double>>& matrices);

// The least such change.
Core free_core_step(Core negative_gradient, std::vector<Matrix<double>> grams);

// It leaves `core` with no negative number, and is approximate.
Core nonnegative_core_step(const Core& core, const Core& negative_gradient,
                           const std::vector<Matrix<double>>& grams);

}  // namespace modeweave::detail
