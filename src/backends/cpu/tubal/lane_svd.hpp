#pragma once

#include "backends/cpu/tubal/workspace.hpp"

namespace modeweave::detail {

// Decomposes the slices by Jacobi's method across SIMD lanes, if they are small and many enough
// for that to pay. Returns the slices that it leaves to LAPACK.
std::vector<std::size_t> svd_in_lanes(const TubalWorkspace& workspace, const Slices& a,
                                      Vectors vectors, SliceSvd& result);

}  // namespace modeweave::detail
