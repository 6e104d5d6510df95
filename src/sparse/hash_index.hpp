// Numbers keys from 0 as they first appear. The keys themselves are the caller's to keep.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/errors.hpp"
#include "core/memory.hpp"

namespace modeweave::detail {

class HashIndex {
 public:
  static constexpr std::size_t kNone = SIZE_MAX;

  [[nodiscard]] std::size_t size() const { return size_; }

  // Makes room for `more` keys, each of which takes the caller about `key_bytes`.
  void reserve(std::size_t more, std::size_t key_bytes, const char* keys) {
    if (4 * (size_ + more) <= 3 * slots_.size()) return;
    const std::size_t count = std::max<std::size_t>(2 * slots_.size(), 1024);
    if (count > std::size_t{1} << 32) refuse("there are more than 3 billion distinct ", keys);
    require_memory(static_cast<double>(count * sizeof(Slot) + 2 * size_ * key_bytes),
                   concat("its first ", size_, " distinct ", keys));
    // Slots lie in the order of their hashes, so this reads and writes in order too.
    for (const Slot slot : std::exchange(slots_, Buffer<Slot>(count, Slot{0, 0}))) {
      if (slot.ordinal == 0) continue;
      std::size_t at = home_of(slot.hash);
      while (slots_[at].ordinal != 0) at = (at + 1) & (count - 1);
      slots_[at] = slot;
    }
  }

  void prefetch(std::uint32_t hash) const { __builtin_prefetch(&slots_[home_of(hash)]); }

  // The number that a key of this hash probably has, or kNone.
  [[nodiscard]] std::size_t likely(std::uint32_t hash) const {
    const Slot slot = slots_[home_of(hash)];
    return slot.hash == hash ? slot.ordinal - std::size_t{1} : kNone;
  }

  // The key's number, which is new if it equals the earlier size().
  template <class IsKey>
  std::size_t find_or_add(std::uint32_t hash, const IsKey& is_key) {
    std::size_t at = home_of(hash);
    for (; slots_[at].ordinal != 0; at = (at + 1) & (slots_.size() - 1)) {
      const std::size_t number = slots_[at].ordinal - 1;
      if (slots_[at].hash == hash && is_key(number)) return number;
    }
    slots_[at] = {hash, static_cast<std::uint32_t>(++size_)};
    return size_ - 1;
  }

  // Keeps the room.
  void clear() {
    std::ranges::fill(slots_, Slot{0, 0});
    size_ = 0;
  }

 private:
  struct Slot {
    std::uint32_t hash;
    std::uint32_t ordinal;  // From 1. Zero is a free slot.
  };

  [[nodiscard]] std::size_t home_of(std::uint32_t hash) const { return hash * slots_.size() >> 32; }

  Buffer<Slot> slots_;
  std::size_t size_ = 0;
};

}  // namespace modeweave::detail
