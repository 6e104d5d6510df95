#include "core/memory.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <iomanip>

#include "core/cgroups.hpp"
#include "core/errors.hpp"
#include "core/shape.hpp"

namespace modeweave::detail {
namespace {

// Mapped memory can have huge pages, and goes back to the system as soon as it is freed.
bool is_mapped(std::size_t bytes) {
#ifdef MODEWEAVE_SANITIZE
  return bytes == SIZE_MAX;  // The sanitizer sees overruns only in memory from the heap.
#else
  return bytes >= kHugePage / 2;
#endif
}

// The heap's own alignment bypasses its quick lists, which small fits lean on.
bool is_small([[maybe_unused]] std::size_t bytes) {
#ifdef MODEWEAVE_SANITIZE
  return false;
#else
  return bytes <= 1 << 16;
#endif
}

double memory_limit() {
  double limit =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit cap{};
    if (getrlimit(resource, &cap) == 0) limit = std::min(limit, static_cast<double>(cap.rlim_cur));
  }
  return std::min(limit, cgroup_limits().bytes);
}

}  // namespace

void* allocate(std::size_t bytes) {
  if (is_small(bytes)) {
    auto* const block = static_cast<std::uint8_t*>(::operator new(bytes + kCacheLine));
    const std::size_t lead = kCacheLine - reinterpret_cast<std::uintptr_t>(block) % kCacheLine;
    block[lead - 1] = static_cast<std::uint8_t>(lead);
    return block + lead;
  }
  if (!is_mapped(bytes)) return ::operator new(bytes, std::align_val_t{kCacheLine});
  const std::size_t size = round_up(bytes, kHugePage);
  void* mapping =
      mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    throw MemoryError(concat("out of memory, asking for ", bytes, " bytes"));
  const auto address = reinterpret_cast<std::uintptr_t>(mapping);
  const std::size_t lead = round_up(address, kHugePage) - address;
  std::byte* aligned = static_cast<std::byte*>(mapping) + lead;
  if (lead != 0) munmap(mapping, lead);
  munmap(aligned + size, kHugePage - lead);
#ifdef MADV_HUGEPAGE
  // A last huge page that would be mostly empty is left as small ones.
  madvise(aligned, (bytes + kHugePage / 2) / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return aligned;
}

void deallocate(void* memory, std::size_t bytes) noexcept {
  if (is_small(bytes)) {
    auto* const aligned = static_cast<std::uint8_t*>(memory);
    ::operator delete(aligned - aligned[-1]);
  } else if (is_mapped(bytes)) {
    munmap(memory, round_up(bytes, kHugePage));
  } else {
    ::operator delete(memory, std::align_val_t{kCacheLine});
  }
}

void discard_pages(void* memory, std::size_t bytes) {
  const auto address = reinterpret_cast<std::uintptr_t>(memory);
  const std::size_t lead = round_up(address, kHugePage) - address;
  if (bytes < lead + kHugePage) return;
  madvise(static_cast<std::byte*>(memory) + lead, (bytes - lead) / kHugePage * kHugePage,
          MADV_DONTNEED);
}

void trim_heap([[maybe_unused]] std::size_t bytes) {
#ifdef __GLIBC__
  if (bytes >= 4 * kHugePage) malloc_trim(0);
#endif
}

void require_memory(double bytes, const std::string& what) {
  constexpr double kAlwaysFits = 16e6;  // Not worth reading the limits for.
  if (bytes <= kAlwaysFits) return;
  const double limit = memory_limit();
  if (bytes > limit) {
    throw MemoryError(concat(std::setprecision(4), what, " would take ", bytes / 1e9,
                             " GB of memory, and this process may use ", limit / 1e9, " GB"));
  }
}

}  // namespace modeweave::detail
