// Fills that make an array's unfoldings, or its transformed slices, as near to low rank as its
// known cells allow. The products and factorisations run on a tubal back end.
#pragma once

#include "analysis/gappy_array.hpp"
#include "engine/tubal_backend.hpp"

namespace modeweave::detail {

// Each starts from `guess`, which has no gaps.

GappyArray fill_by_unfoldings(TubalBackend& backend, const GappyArray& x, GappyArray guess);

// A learnt transform is the guess's principal axes along the tubes.
enum class TubeTransform { fft, learnt };
GappyArray fill_by_tubes(TubalBackend& backend, const GappyArray& x, GappyArray guess,
                         std::size_t axis, TubeTransform transform);

}  // namespace modeweave::detail
