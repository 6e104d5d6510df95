#pragma once

#include "io/files.hpp"

namespace modeweave::detail {

// A file with no name beside `output`, so it is gone however the process ends. Errors name
// `output`.
class ScratchFile {
 public:
  explicit ScratchFile(Path output);
  ~ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  [[nodiscard]] std::uint64_t size() const { return size_; }
  // Returns where the bytes begin.
  std::uint64_t append(std::string_view bytes);
  // Thread-safe.
  void read(std::uint64_t offset, void* out, std::size_t bytes) const;
  // Gives the disk space back.
  void clear();

 private:
  Path output_;
  int descriptor_;
  std::uint64_t size_ = 0;
};

}  // namespace modeweave::detail
