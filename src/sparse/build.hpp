#pragma once

#include "sparse/bitif.hpp"
#include "sparse/entries.hpp"

namespace modeweave::detail {

// Sorts and encodes the entries. The result's bytes do not depend on the thread count.
Bitif build(EntrySource& source, const BuildOptions& options);

}  // namespace modeweave::detail
