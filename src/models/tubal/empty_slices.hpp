// The nuclear norm is least if a slice with no known cell is zero, which is no estimate of it.
// The tensors here are on the host, and have four axes: rows, columns, tubes and channels.
#pragma once

#include "engine/tubal_backend.hpp"
#include "modeweave/tubal.hpp"

namespace modeweave::detail {

tubal::EmptySlices empty_slices(const Tensor& data, std::size_t channels);

// Draws straight lines between the nearest other slices. The FFT ties frontal slices together, so
// under it a few empty ones are left as they were filled.
void interpolate_slices(const Tensor& filled, std::size_t channels, const tubal::EmptySlices& empty,
                        bool is_fft);

}  // namespace modeweave::detail
