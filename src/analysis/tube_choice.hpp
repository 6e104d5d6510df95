// Chooses the axes and the transform of a tubal completion.
#pragma once

#include "analysis/low_rank_fills.hpp"

namespace modeweave::detail {

// x has order 3 or 4, a known cell, and values of at most 1 in size.
tubal::TubeChoice best_tubes(TubalBackend& backend, const GappyArray& x,
                             const tubal::TubeOptions& options);

}  // namespace modeweave::detail
