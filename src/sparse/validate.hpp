// Checks of a tensor from a file, after which kernels can trust it to stay within their arrays.
#pragma once

#include "sparse/bitif.hpp"

namespace modeweave::detail {

// The levels and the blocks' offsets.
void validate_layout(const Bitif& tensor);
// Then the blocks [first, last). Returns their nonzeros.
std::uint64_t validate_blocks(const Bitif& tensor, std::size_t first, std::size_t last,
                              int threads);

}  // namespace modeweave::detail
