#pragma once

#include "io/files.hpp"

namespace modeweave::detail {

// Any file of this name is removed with this object, or if SIGTERM, SIGHUP or SIGINT ends the
// process first. A signal that the program handles or ignores is left to the program.
class TemporaryName {
 public:
  explicit TemporaryName(Path path);
  ~TemporaryName();
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;

  [[nodiscard]] const Path& path() const { return path_; }

 private:
  Path path_;
  std::size_t slot_ = 0;
};

}  // namespace modeweave::detail
