#include "io/files.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "core/errors.hpp"

namespace modeweave::detail {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

[[noreturn]] void fail(const char* action, const Path& path) {
  const std::error_code code(errno, std::generic_category());
  throw std::filesystem::filesystem_error(action, path, code);
}

File open_to_read(const Path& path) {
  File file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) fail("cannot open", path);
  return file;
}

}  // namespace

SharedBytes map_file(const Path& path) {
  const File file = open_to_read(path);
  const std::size_t size = std::filesystem::file_size(path);
  if (size == 0) refuse("the file is empty");
  void* mapping = mmap(nullptr, size, PROT_READ, MAP_SHARED, fileno(file.get()), 0);
  if (mapping == MAP_FAILED) fail("cannot map", path);
  const auto unmap = [mapping, size](const std::byte*) { munmap(mapping, size); };
  return {{static_cast<const std::byte*>(mapping), unmap}, size};
}

void stream_file(const Path& path, const ByteSink& sink) {
  const File file = open_to_read(path);
  Buffer<char> chunk(std::size_t{8} << 20);
  while (const std::size_t size = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    sink({chunk.data(), size});
  }
  if (std::ferror(file.get()) != 0) fail("cannot read", path);
}

AtomicFile::AtomicFile(Path path)
    : path_(std::move(path)),
      temporary_(path_.parent_path() / concat(".modeweave-", std::random_device{}(), ".tmp")),
      file_(std::fopen(temporary_.c_str(), "wbxe"), std::fclose) {
  if (!file_) fail("cannot write", path_);
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  if (bytes.empty()) return;
  if (std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) != 1) fail("cannot write", path_);
}

void AtomicFile::sync() {
  if (std::fflush(file_.get()) != 0 || fsync(fileno(file_.get())) != 0) fail("cannot write", path_);
}

void AtomicFile::commit() {
  sync();
  if (std::rename(temporary_.c_str(), path_.c_str()) != 0) fail("cannot write", path_);
  temporary_.clear();
}

SharedBytes ByteCursor::take(std::uint64_t count, std::size_t item_size) {
  if (count > remaining() / item_size) refuse("the file is truncated, at ", file_.size, " bytes");
  SharedBytes part{{file_.data, file_.data.get() + position_}, count * item_size};
  position_ += part.size;
  return part;
}

}  // namespace modeweave::detail
