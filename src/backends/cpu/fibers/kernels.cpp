#include "backends/cpu/fibers/kernels.hpp"

#include "core/simd.hpp"

namespace modeweave::detail {

extern const FiberKernels fiber_kernels_baseline;
extern const FiberKernels fiber_kernels_avx2;
extern const FiberKernels fiber_kernels_avx512;

const FiberKernels& fiber_kernels() {
#ifdef __x86_64__
  const Simd level = simd_level();
  if (level == Simd::avx512) return fiber_kernels_avx512;
  if (level == Simd::avx2) return fiber_kernels_avx2;
#endif
  return fiber_kernels_baseline;
}

}  // namespace modeweave::detail
