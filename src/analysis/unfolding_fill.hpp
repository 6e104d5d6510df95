#pragma once

#include "analysis/gappy_array.hpp"
#include "analysis/shrinkage.hpp"

namespace modeweave::detail {

// fill_by_unfoldings for the CPU, which needs no rearranged copies. It computes in float32.
GappyArray fill_by_unfoldings_in_place(const GappyArray& x, GappyArray guess, Shrinkage shrinkage,
                                       Thresholds thresholds, int threads);

}  // namespace modeweave::detail
