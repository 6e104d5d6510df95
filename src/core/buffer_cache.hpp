// Touching new pages costs as much as a product or a transform, so freed buffers are used again. Up
// to 64 MiB of them are kept between calls.
#pragma once

#include <memory>
#include <span>
#include <vector>

namespace modeweave::detail {

std::shared_ptr<void> cached_buffer(std::size_t bytes);

// While one lives, freed buffers are kept whatever their size.
class KeepBuffers {
 public:
  KeepBuffers();
  ~KeepBuffers();
  KeepBuffers(const KeepBuffers&) = delete;
  KeepBuffers& operator=(const KeepBuffers&) = delete;
};

// Scratch arrays that are all freed together.
class Arena {
 public:
  template <class T>
  std::span<T> take(std::size_t count) {
    return {static_cast<T*>(take_bytes(count * sizeof(T))), count};
  }

 private:
  void* take_bytes(std::size_t bytes);

  std::vector<std::shared_ptr<void>> buffers_;
  std::span<std::byte> free_;
};

}  // namespace modeweave::detail
