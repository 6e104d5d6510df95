#pragma once

#include <cstdio>
#include <optional>

#include "io/files.hpp"
#include "io/temporary_name.hpp"

namespace modeweave::detail {

// Written under a temporary name beside the file that `path` leads to, which changes only at
// commit() and keeps its permissions. A pipe, a device or standard output is written directly.
class AtomicFile {
 public:
  // A `reused` name comes from the path, so a process that is killed again and again while writing
  // leaves one such file at most.
  enum class Temporary { unique, reused };

  explicit AtomicFile(Path path, Temporary name = Temporary::unique);

  void write(std::string_view bytes);
  // For a caller that does its own writing.
  [[nodiscard]] int descriptor() const { return fileno(file_.get()); }
  // Puts all that was written on the disk, so that commit() has only to rename.
  void sync();
  void commit();
  // Closes the file. Unless it was committed, `path` stays as it was.
  void close();

 private:
  Path path_;
  Path target_;
  std::optional<TemporaryName> temporary_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace modeweave::detail
