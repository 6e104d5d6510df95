#pragma once

#include <cstddef>
#include <string>

#include "modeweave/matrix.hpp"

namespace modeweave::detail {

inline constexpr std::size_t kCacheLine = 64;
inline constexpr std::size_t kCacheLineDoubles = kCacheLine / sizeof(double);
inline constexpr std::size_t kHugePage = std::size_t{2} << 20;

// Throws MemoryError, naming `what`, if `bytes` exceeds the memory that this process may use.
// A double, so that no product of dimensions overflows on the way here.
void require_memory(double bytes, const std::string& what);

// Gives back the whole huge pages within part of a buffer, whose contents are no longer needed.
void discard_pages(void* memory, std::size_t bytes);

// Follows the freeing of `bytes` in small pieces, which the heap may otherwise keep for good.
void trim_heap(std::size_t bytes);

// Unlike clear(), gives the memory back.
template <class Container>
void release(Container& container) {
  Container().swap(container);
}

}  // namespace modeweave::detail
