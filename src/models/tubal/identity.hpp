#pragma once

#include "engine/tubal_backend.hpp"

namespace modeweave::detail {

// The n x n identity tensor. `host` must keep its tensors in the CPU's memory.
Tensor identity_tensor(TubalBackend& host, std::size_t n, const Basis& basis);

}  // namespace modeweave::detail
