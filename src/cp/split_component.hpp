#pragma once

#include <vector>

#include "modeweave/matrix.hpp"

namespace modeweave::detail {

// Drops a non-negative model's lightest component, and splits another at random to take its place.
// `choice` counts from the most promising one to split, and is below the rank less one.
void split_component(std::vector<Matrix<double>>& factors, std::size_t choice, std::uint64_t seed);

}  // namespace modeweave::detail
