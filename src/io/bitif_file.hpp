// The .bitif file. docs/formats.md describes it.
#pragma once

#include "io/files.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

// Checks the whole file. The result's blocks stay in `file`.
Bitif read_bitif(const SharedBytes& file, int threads);
void write_bitif(const Bitif& tensor, const ByteSink& sink);

}  // namespace modeweave::detail
