// Runs the GPU's kernels on the CPU.
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "emulated_driver.hpp"

namespace modeweave::testing {
namespace {

// Each phase takes the threads in another order, so a missing barrier changes the result.
struct ShuffledBlock {
  std::size_t index;
  std::vector<unsigned>& threads;
  std::mt19937_64& random;

  template <class Body>
  void each(const Body& body) {
    const auto flip = static_cast<unsigned>(random() % threads.size());  // A power of two.
    for (const unsigned thread : threads) body(thread ^ flip);
  }
};

template <class Number>
std::vector<Number> shuffled(std::size_t count, std::mt19937_64& random) {
  std::vector<Number> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random);
  return order;
}

template <class K>
void run_blocks(const K& kernel, std::mt19937_64& random) {
  std::vector<unsigned> threads = shuffled<unsigned>(K::kThreads, random);
  with_number_type(kernel, [&]<class N>() {
    using Shared = typename K::template Shared<N>;
    static_assert(sizeof(Shared) <= 48 << 10 && K::kThreads <= 1024);
    const auto shared = std::make_unique<Shared>();
    for (const std::size_t index : shuffled<std::size_t>(kernel.blocks(), random)) {
      std::memset(static_cast<void*>(shared.get()), 0xFF, sizeof(Shared));
      ShuffledBlock block{index, threads, random};
      kernel.template run<N>(block, *shared);
    }
  });
}

// No size or index is as large as the addresses of a process's heap, stack and program. Lower
// down, ASan's shadow would make two small fields look mapped.
bool is_mapped(const void* word) {
  const auto address = reinterpret_cast<std::uintptr_t>(word);
  const auto page = static_cast<std::uintptr_t>(getpagesize());
  return address >> 46 != 0 && address >> 48 == 0 &&
         msync(const_cast<char*>(static_cast<const char*>(word)) - address % page, page,
               MS_ASYNC) == 0;
}

}  // namespace

// A kernel counts as writing the whole of every allocation that it holds a pointer into.
void EmulatedDriver::launch(Stream stream, const Kernel& kernel) {
  const std::scoped_lock hold(lock_);
  launched_[kernel.index()] = true;
  std::visit(
      [&](auto chosen) {
#if __has_builtin(__builtin_clear_padding)
        __builtin_clear_padding(&chosen);  // It may hold parts of stale pointers.
#endif

        chosen = memory_.real(chosen);
        require(chosen.blocks() >= 1 && chosen.blocks() <= kMost32,
                "a launch has too many blocks, or none");
        std::array<const void*, sizeof chosen / sizeof(void*)> words{};
        std::memcpy(static_cast<void*>(words.data()), &chosen, sizeof words);
        std::vector<Range> ranges;
        for (const void* word : words) {
          const Range range = allocation_at(word);
          if (range.bytes != 0) ranges.push_back(range);
          require(!__has_builtin(__builtin_clear_padding) || range.bytes != 0 ||
                      memory_.holds(word) || !is_mapped(word),
                  "kernel " + std::to_string(kernel.index()) +
                      " was given a pointer to the host's memory");
        }
        queue(stream, "a kernel", ranges, [this, chosen] { run_blocks(chosen, random_); });
      },
      kernel);
}

}  // namespace modeweave::testing
