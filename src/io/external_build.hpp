#pragma once

#include "io/files.hpp"
#include "sparse/entries.hpp"

namespace modeweave::detail {

// Writes what build() would give as a .bitif file, sorting on the disk beside it so as to keep
// within `budget` bytes of memory. Returns the number of nonzeros.
std::uint64_t build_on_disk(EntrySource& source, const BuildOptions& options, std::uint64_t budget,
                            const Path& path);

}  // namespace modeweave::detail
