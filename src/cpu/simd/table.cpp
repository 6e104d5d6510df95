// Compiled once for each instruction set, with MODEWEAVE_ISA naming it.
#include "cpu/kernel_table.hpp"
#include "cpu/simd/add_rows.hpp"
#include "cpu/simd/block_mttkrp.hpp"
#include "cpu/simd/outer_products.hpp"
#include "cpu/simd/solve_rows.hpp"

#define MODEWEAVE_QUOTE(text) #text
#define MODEWEAVE_NAME(isa) MODEWEAVE_QUOTE(isa)

namespace modeweave::detail {
namespace {

void decode(const std::byte* block, std::size_t order, Batch& batch) {
  BlockReader(block, order).decode(batch);
}

std::size_t distinct_indices(const std::byte* block, std::size_t order, std::size_t level,
                             Index* out) {
  return BlockReader(block, order).distinct_indices(level, out);
}

template <class T>
constexpr TypedKernels<T> kTyped = {accumulate<T>, add_rows<T>, solve_rows<T>, model_values<T>};

}  // namespace

extern constinit const KernelTable MODEWEAVE_FOR_ISA(kernels_) = {MODEWEAVE_NAME(MODEWEAVE_ISA),
                                                                  decode,
                                                                  distinct_indices,
                                                                  add_outer,
                                                                  add_observations,
                                                                  kTyped<float>,
                                                                  kTyped<double>};

}  // namespace modeweave::detail
