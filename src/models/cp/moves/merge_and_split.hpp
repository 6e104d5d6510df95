// Moves that take a Poisson model away from a local maximum.
#pragma once

#include <vector>

#include "modeweave/matrix.hpp"

namespace modeweave::detail {

// Merges the two components of a Poisson model that lose least by it, and splits one at random to
// fill the gap. `choice` counts from the most promising to split, and is below the rank less one.
void merge_and_split(std::vector<Matrix<double>>& factors, std::size_t choice, std::uint64_t seed,
                     int threads);

// Flattens every column and adds noise, so that only its broad outline is left.
void perturb(std::vector<Matrix<double>>& factors, std::uint64_t seed);

}  // namespace modeweave::detail
