// The emulated card's memory. The host gets addresses that fault when they are touched, as a real
// card's do, and only the driver knows where the bytes are.
#pragma once

#include <sys/mman.h>

#include <array>
#include <cstring>
#include <map>

#include "core/shape.hpp"

#ifdef MODEWEAVE_SANITIZE
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(first, bytes) static_cast<void>(0)
#define ASAN_UNPOISON_MEMORY_REGION(first, bytes) static_cast<void>(0)
#endif

namespace modeweave::testing {

class CardMemory {
 public:
  // The two lie a multiple of 2^32 apart, so real() spares a small field whose padding happens to
  // look like an address.
  explicit CardMemory(std::size_t capacity)
      : size_(detail::round_up(2 * capacity, std::size_t{1} << 32)),
        shown_(static_cast<std::byte*>(mmap(nullptr, 2 * size_, PROT_NONE,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))),
        first_(shown_ + size_) {
    mprotect(first_, size_, PROT_READ | PROT_WRITE);
  }
  ~CardMemory() {
    ASAN_UNPOISON_MEMORY_REGION(first_, used_);
    munmap(shown_, 2 * size_);
  }
  CardMemory(const CardMemory&) = delete;
  CardMemory& operator=(const CardMemory&) = delete;

  [[nodiscard]] bool holds(const void* pointer) const {
    return std::less_equal<const void*>()(first_, pointer) &&
           std::less<const void*>()(pointer, first_ + size_);
  }
  [[nodiscard]] void* shown(void* block) const {
    return shown_ + (static_cast<std::byte*>(block) - first_);
  }
  // A pointer or a plain struct, with each of the card's addresses in it turned into the bytes'.
  template <class Plain>
  [[nodiscard]] Plain real(Plain given) const {
    std::array<std::uintptr_t, sizeof(Plain) / sizeof(std::uintptr_t)>
        words{};  // NOLINT(bugprone-sizeof-expression)
    std::memcpy(words.data(), static_cast<const void*>(&given), sizeof words);
    for (std::uintptr_t& word : words) {
      const std::uintptr_t place = word - reinterpret_cast<std::uintptr_t>(shown_);
      if (place < size_) word = reinterpret_cast<std::uintptr_t>(first_) + place;
    }
    std::memcpy(static_cast<void*>(&given), words.data(), sizeof words);
    return given;
  }

  // It is full of NaN, for whatever reads it first.
  void* allocate(std::size_t bytes) {
    const std::size_t room = detail::round_up(bytes + kGuard, kGuard);
    std::size_t place = 0;
    for (const auto& [start, length] : blocks_) {
      if (start - place >= room) break;
      place = start + length;
    }
    if (place + room > size_) return nullptr;
    blocks_[place] = room;
    used_ = std::max(used_, place + room);
    ASAN_POISON_MEMORY_REGION(first_ + place, room);
    ASAN_UNPOISON_MEMORY_REGION(first_ + place, bytes);
    std::memset(first_ + place, 0xFF, bytes);
    return first_ + place;
  }
  void release(void* block) {
    const auto held =
        blocks_.extract(static_cast<std::size_t>(static_cast<std::byte*>(block) - first_));
    if (held) ASAN_POISON_MEMORY_REGION(block, held.mapped());
  }

 private:
  static constexpr std::size_t kGuard = 256;

  std::size_t size_, used_ = 0;
  std::byte* shown_;
  std::byte* first_;
  std::map<std::size_t, std::size_t> blocks_;
};

}  // namespace modeweave::testing
