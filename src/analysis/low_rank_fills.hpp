// Fills that make an array's unfoldings, or its transformed slices, as near to low rank as its
// known cells allow. All the steps run on a tubal back end, which holds the arrays.
#pragma once

#include "analysis/gappy_array.hpp"
#include "analysis/shrinkage.hpp"
#include "engine/tubal_backend.hpp"
#include "modeweave/tubal.hpp"

namespace modeweave::detail {

inline constexpr std::size_t kLongestLearntTube = 1024;

// The orthogonal transform that packs these tubes into the fewest slices.
Matrix<std::complex<double>> principal_axes(const std::vector<double>& tubes, std::size_t length);

// Each starts from `guess`, which has no gaps.

GappyArray fill_by_unfoldings(TubalBackend& backend, const GappyArray& x, GappyArray guess,
                              Shrinkage shrinkage, Thresholds thresholds = {});

GappyArray fill_by_tubes(TubalBackend& backend, const GappyArray& x, GappyArray guess,
                         std::size_t axis, tubal::TubeBasis basis, Thresholds thresholds = {});

}  // namespace modeweave::detail
