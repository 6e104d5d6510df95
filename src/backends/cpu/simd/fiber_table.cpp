// Compiled once for each instruction set, with MODEWEAVE_ISA naming it.
#include "backends/cpu/simd/fiber_keys.hpp"
#include "backends/cpu/simd/hash_group_by.hpp"

namespace modeweave::detail {

extern constinit const FiberKernels MODEWEAVE_FOR_ISA(fiber_kernels_) = {
    load_fibers,         reach_of,  group_by_hash, keep_marked<std::uint32_t>,
    keep_marked<double>, take_sums, weigh};

}  // namespace modeweave::detail
