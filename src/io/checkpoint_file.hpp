// A checkpoint's envelope. docs/formats.md describes it.
#pragma once

#include "io/files.hpp"

namespace modeweave::detail {

inline constexpr std::uint32_t kCheckpointVersion = 3;

struct StoredCheckpoint {
  std::uint32_t version = 0;
  SharedBytes state;
};

void write_checkpoint(const Path& path, const std::function<void(const ByteSink&)>& write_state);
// Errors do not name the file.
StoredCheckpoint read_checkpoint(const Path& path);

}  // namespace modeweave::detail
