// Compiled once for each instruction set, with MODEWEAVE_ISA naming it.
#include "backends/cpu/simd/election.hpp"
#include "backends/cpu/simd/fiber_keys.hpp"

namespace modeweave::detail {

extern constinit const FiberKernels MODEWEAVE_FOR_ISA(fiber_kernels_) = {
    load_fibers,         reach_of,  elect, keep_marked<std::uint32_t>,
    keep_marked<double>, take_sums, weigh};

}  // namespace modeweave::detail
