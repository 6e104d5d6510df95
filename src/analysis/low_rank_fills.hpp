// Fills that make an array's unfoldings, or its transformed slices, as near to low rank as its
// known cells allow. All the steps run on a tubal back end, which holds the arrays.
#pragma once

#include "analysis/gappy_array.hpp"
#include "engine/tubal_backend.hpp"
#include "modeweave/tubal.hpp"

namespace modeweave::detail {

inline constexpr std::size_t kLongestLearntTube = 1024;

// The orthogonal transform that packs these tubes into the fewest slices.
Matrix<std::complex<double>> principal_axes(const std::vector<double>& tubes, std::size_t length);

// What a singular value s above the threshold t loses. Unlike under the nuclear norm, the large
// ones keep their size: `weighted` takes t^2 / s, and `truncated` takes t from all but the top
// fifth.
enum class Shrinkage { weighted, truncated };

// Each starts from `guess`, which has no gaps.

GappyArray fill_by_unfoldings(TubalBackend& backend, const GappyArray& x, GappyArray guess,
                              Shrinkage shrinkage);

GappyArray fill_by_tubes(TubalBackend& backend, const GappyArray& x, GappyArray guess,
                         std::size_t axis, tubal::TubeBasis basis);

}  // namespace modeweave::detail
