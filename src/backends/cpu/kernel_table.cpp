#include "backends/cpu/kernel_table.hpp"

#include "core/simd.hpp"

namespace modeweave::detail {

extern const KernelTable kernels_baseline;
extern const KernelTable kernels_avx2;
extern const KernelTable kernels_avx512;

const KernelTable& kernels() {
#ifdef __x86_64__
  const Simd level = simd_level();
  if (level == Simd::avx512) return kernels_avx512;
  if (level == Simd::avx2) return kernels_avx2;
#endif
  return kernels_baseline;
}

}  // namespace modeweave::detail
