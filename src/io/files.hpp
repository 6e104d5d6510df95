#pragma once

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

#include "sparse/bitif.hpp"

namespace modeweave::detail {

using Path = std::filesystem::path;
// Takes the next bytes of a file.
using ByteSink = std::function<void(std::string_view)>;

// Maps a whole file, which must not be empty. Unlike other SharedBytes, it has no spare bytes.
SharedBytes map_file(const Path& path);
// The same in this process's own memory, where no other program can change it.
SharedBytes load_file(const Path& path);

// Passes the bytes [begin, end) of a file to `take` in chunks, while it returns true.
void read_file_part(const Path& path, std::uint64_t begin, std::uint64_t end,
                    std::size_t chunk_bytes, const std::function<bool(std::string_view)>& take);

// Throws filesystem_error for errno.
[[noreturn]] void fail_on_file(const char* action, const Path& path);

template <class T>
std::string_view bytes_of(const T* items, std::size_t count = 1) {
  return {reinterpret_cast<const char*>(items), count * sizeof(T)};
}

// Walks through a binary file, refusing to pass its end.
class ByteCursor {
 public:
  explicit ByteCursor(SharedBytes file) : file_(std::move(file)) {}

  [[nodiscard]] std::size_t remaining() const { return file_.size - position_; }
  [[nodiscard]] std::string_view rest() const {
    return bytes_of(file_.data.get() + position_, remaining());
  }
  void align(std::size_t multiple) { take(round_up(position_, multiple) - position_); }
  SharedBytes take(std::uint64_t count, std::size_t item_size = 1);

  template <class T>
  T next() {
    T item;
    std::memcpy(&item, take(sizeof item).data.get(), sizeof item);
    return item;
  }

  template <class T>
  std::vector<T> next(std::uint64_t count) {
    const SharedBytes bytes = take(count, sizeof(T));
    std::vector<T> items(count);
    std::copy_n(bytes.data.get(), bytes.size, reinterpret_cast<std::byte*>(items.data()));
    return items;
  }

 private:
  SharedBytes file_;
  std::size_t position_ = 0;
};

}  // namespace modeweave::detail
