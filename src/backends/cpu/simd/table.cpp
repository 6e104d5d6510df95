// Compiled once for each instruction set, with MODEWEAVE_ISA naming it.
#include "backends/cpu/kernel_table.hpp"
#include "backends/cpu/simd/add_rows.hpp"
#include "backends/cpu/simd/block_mttkrp.hpp"
#include "backends/cpu/simd/outer_products.hpp"
#include "backends/cpu/simd/solve_rows.hpp"

#define MODEWEAVE_QUOTE(text) #text
#define MODEWEAVE_NAME(isa) MODEWEAVE_QUOTE(isa)

namespace modeweave::detail {
namespace {

void decode(const std::byte* block, std::size_t order, Batch& batch) {
  BlockReader(block, order).decode(batch);
}

template <class T>
constexpr TypedKernels<T> kTyped = {accumulate<T>,   add_rows<T>,  solve_rows<T>,      add_gram<T>,
                                    model_values<T>, add_outer<T>, add_observations<T>};

}  // namespace

extern constinit const KernelTable MODEWEAVE_FOR_ISA(kernels_) = {
    MODEWEAVE_NAME(MODEWEAVE_ISA), decode, kTyped<float>, kTyped<double>};

}  // namespace modeweave::detail
