// Robust PCA's usual weight holds for outliers in random places. Outliers that clump, as people in
// a video do, have a pattern of larger spectral norm, and the weight must fall in proportion.
#pragma once

#include "engine/tubal_backend.hpp"

namespace modeweave::detail {

// The spectral norm of the pattern of large outliers, over what it would be if each transformed
// slice's entries were shuffled. It is 1 if the sparse part's norm is under `least_norm`.
// Both tensors are on the host.
double clumping(TubalBackend& backend, const Tensor& sparse, const Tensor& data, const Basis& basis,
                double least_norm);

}  // namespace modeweave::detail
