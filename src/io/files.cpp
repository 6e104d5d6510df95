#include "io/files.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "core/errors.hpp"
#include "core/memory.hpp"

namespace modeweave::detail {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

File open_to_read(const Path& path) {
  File file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) fail_on_file("cannot open", path);
  return file;
}

}  // namespace

void fail_on_file(const char* action, const Path& path) {
  const std::error_code code(errno, std::generic_category());
  throw std::filesystem::filesystem_error(action, path, code);
}

SharedBytes map_file(const Path& path) {
  const File file = open_to_read(path);
  const std::size_t size = std::filesystem::file_size(path);
  if (size == 0) refuse("the file is empty");
  void* mapping = mmap(nullptr, size, PROT_READ, MAP_SHARED, fileno(file.get()), 0);
  if (mapping == MAP_FAILED) fail_on_file("cannot map", path);
  const auto unmap = [mapping, size](const std::byte*) { munmap(mapping, size); };
  return {{static_cast<const std::byte*>(mapping), unmap}, size, true};
}

SharedBytes load_file(const Path& path) {
  const File file = open_to_read(path);
  const std::size_t size = std::filesystem::file_size(path);
  if (size == 0) refuse("the file is empty");
  require_memory(static_cast<double>(size), "the file");
  return SharedBytes::make(size, [&](std::byte* out) {
    if (std::fread(out, size, 1, file.get()) == 1) return;
    if (std::ferror(file.get()) != 0) fail_on_file("cannot read", path);
    refuse("the file was cut short while it was read");
  });
}

void read_file_part(const Path& path, std::uint64_t begin, std::uint64_t end,
                    std::size_t chunk_bytes, const std::function<bool(std::string_view)>& take) {
  const File file = open_to_read(path);
  if (begin != 0 && fseeko(file.get(), static_cast<off_t>(begin), SEEK_SET) != 0)
    fail_on_file("cannot read", path);
  Buffer<char> chunk(chunk_bytes);
  while (const std::size_t size = std::fread(
             chunk.data(), 1, std::min<std::uint64_t>(chunk_bytes, end - begin), file.get())) {
    if (!take({chunk.data(), size})) return;
    begin += size;
  }
  if (std::ferror(file.get()) != 0) fail_on_file("cannot read", path);
}

SharedBytes ByteCursor::take(std::uint64_t count, std::size_t item_size) {
  if (count > remaining() / item_size) refuse("the file is truncated, at ", file_.size, " bytes");
  SharedBytes part{{file_.data, file_.data.get() + position_}, count * item_size, file_.mapped};
  position_ += part.size;
  return part;
}

}  // namespace modeweave::detail
