#include "io/atomic_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>
#include <tuple>

#include "core/errors.hpp"
#include "io/crc32.hpp"

namespace modeweave::detail {
namespace {

using FileStatus = struct stat;

// The last link may lead to a file that does not exist yet.
Path through_links(Path path) {
  while (std::filesystem::is_symlink(path))
    path = path.parent_path() / std::filesystem::read_symlink(path);
  return path;
}

// Renaming would cut such a stream off from its file, and lose what it holds already.
int standard_stream_to(const FileStatus& file) {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    FileStatus open{};
    if (fstat(stream, &open) == 0 && open.st_dev == file.st_dev && open.st_ino == file.st_ino)
      return stream;
  }
  return -1;
}

}  // namespace

AtomicFile::AtomicFile(Path path, Temporary name)
    : path_(std::move(path)), file_(nullptr, std::fclose) {
  FileStatus old{};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) fail_on_file("cannot write", path_);
  int opened = -1;
  if (const int stream = exists ? standard_stream_to(old) : -1; stream >= 0) {
    opened = fcntl(stream, F_DUPFD_CLOEXEC, 0);
  } else if (exists && !S_ISREG(old.st_mode)) {
    opened = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    target_ = through_links(path_);
    const bool reused = name == Temporary::reused;
    const std::size_t number =
        reused ? crc32(target_.filename().native()) : std::size_t{std::random_device{}()};
    const Path& hidden =
        temporary_.emplace(target_.parent_path() / concat(".modeweave-", number, ".tmp")).path();
    if (reused) unlink(hidden.c_str());
    opened = open(hidden.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
    if (exists && opened >= 0) {
      // Only root may give a file away, but anyone may keep a group that they are in.
      if (fchown(opened, old.st_uid, old.st_gid) != 0)
        std::ignore = fchown(opened, static_cast<uid_t>(-1), old.st_gid);
      fchmod(opened, old.st_mode & ACCESSPERMS);
    }
  }
  if (opened >= 0) file_.reset(fdopen(opened, "wb"));
  if (!file_) fail_on_file("cannot write", path_);
}

void AtomicFile::write(std::string_view bytes) {
  if (bytes.empty()) return;
  if (std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) != 1)
    fail_on_file("cannot write", path_);
}

void AtomicFile::sync() {
  if (std::fflush(file_.get()) != 0 || (temporary_ && fsync(descriptor()) != 0))
    fail_on_file("cannot write", path_);
}

void AtomicFile::commit() {
  sync();
  if (temporary_ && std::rename(temporary_->path().c_str(), target_.c_str()) != 0)
    fail_on_file("cannot write", path_);
  close();
}

void AtomicFile::close() {
  file_.reset();
  temporary_.reset();
}

}  // namespace modeweave::detail
