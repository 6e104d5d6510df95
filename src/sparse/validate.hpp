#pragma once

#include "sparse/bitif.hpp"

namespace modeweave::detail {

// Refuses a tensor from outside unless the kernels can run on it without leaving their arrays.
void validate(const Bitif& tensor, int threads);

}  // namespace modeweave::detail
