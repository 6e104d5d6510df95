// A checkpoint's envelope. docs/formats.md describes it.
#pragma once

#include "io/files.hpp"

namespace modeweave::detail {

void write_checkpoint(const Path& path, std::string_view state);
// Errors do not name the file.
SharedBytes read_checkpoint(const Path& path);

}  // namespace modeweave::detail
