// How a kernel is written so that a GPU and a CPU run the same source.
//
// A kernel is a struct of plain data with a `scalar`, kThreads, blocks(), a Shared<N> struct and
// run<N>(block, shared), where N is the Number type for its scalar. block.each(body) runs
// body(thread) on every thread, and then waits for them all. Code outside each() runs on every
// thread alike, so it writes nothing, and reads nothing that the next each() writes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/host_device.hpp"
#include "core/scalars.hpp"
#include "core/shape.hpp"

#ifdef __CUDA_ARCH__
#define MODEWEAVE_UNROLL _Pragma("unroll")
#else
#define MODEWEAVE_UNROLL
#endif

namespace modeweave::detail::cuda {

using Counter = unsigned long long;

// Both return the earlier value.
template <class T>
MODEWEAVE_SHARED T atomic_add(T* target, T value) {
#ifdef __CUDA_ARCH__
  return atomicAdd(target, value);
#else
  const T before = *target;
  *target += value;
  return before;
#endif
}

MODEWEAVE_SHARED Counter set_if_zero(Counter* target, Counter value) {
#ifdef __CUDA_ARCH__
  return atomicCAS(target, 0, value);
#else
  const Counter before = *target;
  if (before == 0) *target = value;
  return before;
#endif
}

MODEWEAVE_SHARED unsigned set_bits(std::uint32_t word) {
#ifdef __CUDA_ARCH__
  return __popc(word);
#else
  return static_cast<unsigned>(__builtin_popcount(word));
#endif
}

template <class T>
MODEWEAVE_SHARED T inverse_root(T x) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 8) return rsqrt(x);
#endif
  return 1 / std::sqrt(x);
}

// Leaves the combination of all the threads' items in items[0].
template <unsigned Threads, class Block, class Item, class Combine>
MODEWEAVE_SHARED void reduce(Block& block, Item* items, Combine combine) {
  for (unsigned half = Threads / 2; half > 0; half /= 2) {
    block.each([&](unsigned thread) {
      if (thread < half) combine(items[thread], items[thread + half]);
    });
  }
}

// The base of a kernel that gives each of `count` items a thread, and shares nothing.
template <class Self>
struct FlatKernel {  // NOLINT(bugprone-crtp-constructor-accessibility): kernels are aggregates.
  static constexpr unsigned kThreads = 256;
  template <class N>
  struct Shared {};

  [[nodiscard]] std::size_t blocks() const {
    return ceil_div(static_cast<const Self*>(this)->count, kThreads);
  }

  template <class N, class Block>
  MODEWEAVE_SHARED void run(Block& block, Shared<N>& /*shared*/) const {
    const Self& self = *static_cast<const Self*>(this);
    block.each([&](unsigned thread) {
      const std::size_t item = block.index * kThreads + thread;
      if (item < self.count) self.template run_item<N>(item);
    });
  }
};

// Calls body.operator()<N>() with the kernel's Number type.
template <class Kernel, class Body>
void with_number_type(const Kernel& kernel, const Body& body) {
  with_real_type(kernel.scalar, [&]<class T>() {
    if constexpr (!requires { Kernel::kRealOnly; }) {
      if (is_complex(kernel.scalar)) return body.template operator()<Number<T, true>>();
    }
    body.template operator()<Number<T, false>>();
  });
}

}  // namespace modeweave::detail::cuda
