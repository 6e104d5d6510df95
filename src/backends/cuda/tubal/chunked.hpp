#pragma once

#include "backends/cuda/tubal/resident.hpp"

namespace modeweave::detail::cuda {

// For work larger than the card. Tensors and slices stay on the host, and each step sends `card` as
// many rows of tubes, or as many slices, as fit.
std::unique_ptr<TubalBackend> make_chunked_backend(std::unique_ptr<ResidentBackend> card);

}  // namespace modeweave::detail::cuda
