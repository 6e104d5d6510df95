// TTV in three passes: sum the runs in each block, merge the runs of one fiber, and pack the rest.
#pragma once

#include "backends/cuda/kernels/decode.hpp"

namespace modeweave::detail::cuda {

// Partial sums of fibers, each with its rows on the other levels.
struct FiberSums {
  Index* keys;
  double* sums;
  Counter* size;
  unsigned width;  // Of a key.

  [[nodiscard]] MODEWEAVE_SHARED bool has_key(std::size_t fiber, const Index* key) const {
    bool same = true;
    for (unsigned part = 0; part < width; ++part)
      same = same && keys[fiber * width + part] == key[part];
    return same;
  }
};

// A slot holds a run's number plus one, and after packing its fiber's.
struct FiberTable {
  Counter* slots;
  unsigned bits;

  [[nodiscard]] MODEWEAVE_SHARED std::uint64_t home_of(const Index* key, unsigned width) const {
    std::uint64_t hash = 0;
    for (unsigned part = 0; part < width; ++part)
      hash = (hash ^ hash >> 29 ^ key[part]) * 0x9E3779B97F4A7C15U;
    return hash >> (64 - bits);
  }
  [[nodiscard]] MODEWEAVE_SHARED std::uint64_t after(std::uint64_t slot) const {
    return (slot + 1) & ((std::uint64_t{1} << bits) - 1);
  }
};

struct SumRuns {
  static constexpr unsigned kThreads = kDecodeThreads;
  static constexpr bool kRealOnly = true;
  static constexpr Scalar scalar = Scalar::float64;

  DeviceBlocks tensor;
  const double* weights[kMaxOrder];  // Null for a level that is kept.
  FiberSums runs;

  template <class N>
  struct Shared {
    DecodedBlock<double> block;
    unsigned place[kBlockCapacity];  // Among the block's runs, for a nonzero that starts one.
    unsigned runs;
    Counter first_run;
  };

  [[nodiscard]] std::size_t blocks() const { return tensor.count; }

  template <class N, class Block>
  MODEWEAVE_SHARED void run(Block& block, Shared<N>& shared) const {
    constexpr unsigned kContinues = ~0U;
    DecodedBlock<double>& nonzeros = shared.block;
    block.each([&](unsigned thread) {
      if (thread == 0) shared.runs = 0;
    });
    const unsigned count = nonzeros.decode(block, tensor, 1);
    block.each([&](unsigned thread) {
      for (unsigned i = thread; i < count; i += kThreads) {
        bool starts = i == 0;
        for (unsigned level = 0; level < tensor.order; ++level) {
          if (weights[level] != nullptr) {
            nonzeros.values[i] *= weights[level][nonzeros.row(level, i)];
          } else {
            starts = starts || nonzeros.row(level, i) != nonzeros.row(level, i - 1);
          }
        }
        shared.place[i] = starts ? atomic_add(&shared.runs, 1U) : kContinues;
      }
    });
    block.each([&](unsigned thread) {
      if (thread == 0) shared.first_run = atomic_add(runs.size, Counter{shared.runs});
    });
    block.each([&](unsigned thread) {
      for (unsigned i = thread; i < count; i += kThreads) {
        if (shared.place[i] == kContinues) continue;
        const Counter run = shared.first_run + shared.place[i];
        double sum = nonzeros.values[i];
        for (unsigned j = i + 1; j < count && shared.place[j] == kContinues; ++j)
          sum += nonzeros.values[j];
        runs.sums[run] = sum;
        Index* key = runs.keys + run * runs.width;
        for (unsigned level = 0; level < tensor.order; ++level) {
          if (weights[level] == nullptr) *key++ = nonzeros.row(level, i);
        }
      }
    });
  }
};

// The first run of a fiber to claim a slot of the hash table gathers the others' sums.
struct MergeRuns : FlatKernel<MergeRuns> {
  static constexpr bool kRealOnly = true;
  static constexpr Scalar scalar = Scalar::float64;

  std::size_t count;
  FiberSums runs;
  FiberTable table;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t run) const {
    const Index* const key = runs.keys + run * runs.width;
    for (std::uint64_t slot = table.home_of(key, runs.width);; slot = table.after(slot)) {
      const Counter owner = set_if_zero(table.slots + slot, run + 1);
      if (owner == 0) return;
      if (runs.has_key(owner - 1, key)) {
        atomic_add(runs.sums + (owner - 1), runs.sums[run]);
        return;
      }
    }
  }
};

struct PackFibers : FlatKernel<PackFibers> {
  static constexpr bool kRealOnly = true;
  static constexpr Scalar scalar = Scalar::float64;

  std::size_t count;  // Of slots.
  Counter* table;
  FiberSums runs, fibers;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t slot) const {
    if (table[slot] == 0) return;
    const Counter run = table[slot] - 1;
    const Counter fiber = atomic_add(fibers.size, Counter{1});
    table[slot] = fiber + 1;
    fibers.sums[fiber] = runs.sums[run];
    for (unsigned part = 0; part < runs.width; ++part) {
      fibers.keys[fiber * runs.width + part] = runs.keys[run * runs.width + part];
    }
  }
};

}  // namespace modeweave::detail::cuda
