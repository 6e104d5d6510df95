// The inner loops, which are compiled once for each instruction set (see simd/). Their arguments
// are plain data. Matrix rows are `stride` apart: a whole number of cache lines, padded with zeros.
#pragma once

#include <cstddef>
#include <cstdint>

#include "objective/posterior_step.hpp"
#include "sparse/block.hpp"

namespace modeweave::detail {

// A run is a stretch of a block's nonzeros that share their first few levels. Its sum over the
// other levels stays the same while only those first levels' factors change, and so can be kept.
enum class RunSums { none, fill, reuse };

template <class T>
struct MttkrpPass {
  const std::byte* stream;
  const std::uint64_t* offsets;
  std::size_t order;
  std::size_t target;
  const T* factors[kMaxOrder];
  std::size_t stride;
  double scale;
  bool ratios;  // Each value is first divided by the model's, so the target's factor is read.
  RunSums run_sums;
  std::size_t run_levels;
  const std::size_t* runs_before_block;
  T* sums;
};

// Nonzeros of one slice, and the other levels' factors.
template <class T>
struct Observations {
  const Index* const* rows;
  const double* values;
  const double* roots;  // Of the nonzeros' weights. Null if all are 1.
  std::size_t count;
  std::size_t fetchable;  // How many nonzeros' rows to fetch early. It may pass `count`.
  std::size_t others;
  std::size_t rank;
  NormalEquations layout;
  const T* means[kMaxOrder - 1];
  const T* variances[kMaxOrder - 1];
};

template <class T>
struct RowSolve {
  std::size_t rank;
  std::size_t stride;
  const T* steps[2];  // The second may be null.
};

// solve_rows works on this many rows at a time, and needs three times as many as scratch.
inline constexpr std::size_t kSolveChunk = 64;

template <class T>
struct TypedKernels {
  // Adds the MTTKRP of some blocks to `out`, which starts at row `first_row`.
  void (*accumulate)(const MttkrpPass<T>& pass, const std::size_t* blocks, std::size_t count,
                     T* out, Index first_row);
  // For each i, adds values[i] times row rows[i] of `matrix` to row fibers[i] of `sums`.
  void (*add_rows)(std::size_t count, const double* values, const Index* rows, const T* matrix,
                   const Index* fibers, T* sums, std::size_t stride);
  // Applies the steps to each row in place. Adds to the upper triangle of `gram`, and to `dots`.
  void (*solve_rows)(const RowSolve<T>& solve, T* rows, std::size_t count, T* scratch, double* gram,
                     double* dots);
  void (*add_gram)(const T* rows, std::size_t count, std::size_t rank, std::size_t stride,
                   double* gram);
  // The CP model's value at each of a block's nonzeros. `out` needs kBlockRoom items.
  void (*model_values)(const std::byte* block, std::size_t order, const T* const* factors,
                       std::size_t stride, T* out);
  // Adds left' right to `out`, for `count` rows of each. `left_stride` is a multiple of 8.
  void (*add_outer)(const T* left, std::size_t left_stride, const T* right, std::size_t stride,
                    std::size_t count, double* out);
  // Adds to a slice's NormalEquations. `scratch` has a row for each nonzero.
  void (*add_observations)(const Observations<T>& seen, T* scratch, double* out);
};

struct KernelTable {
  const char* name;
  // As BlockReader's decode.
  void (*decode)(const std::byte* block, std::size_t order, Batch& batch);
  TypedKernels<float> for_float;
  TypedKernels<double> for_double;
};

// The table for simd_level().
const KernelTable& kernels();

template <class T>
const TypedKernels<T>& kernels_for() {
  if constexpr (sizeof(T) == sizeof(float)) {
    return kernels().for_float;
  } else {
    return kernels().for_double;
  }
}

}  // namespace modeweave::detail
