#include "backends/cpu/tubal/backend.hpp"

#include "backends/cpu/tubal/cpu_backend.hpp"
#include "backends/cpu/tubal/lane_kernels.hpp"
#include "core/simd.hpp"

namespace modeweave::detail {

extern const LaneKernels lane_kernels_avx2;
extern const LaneKernels lane_kernels_avx512;

const LaneKernels& lane_kernels() {
#ifdef __x86_64__
  const Simd level = simd_level();
  if (level == Simd::avx512) return lane_kernels_avx512;
  if (level == Simd::avx2) return lane_kernels_avx2;
#endif
  return lane_kernels_baseline;
}

std::unique_ptr<TubalBackend> make_cpu_tubal_backend(int threads) {
  return std::make_unique<CpuTubalBackend>(threads);
}

}  // namespace modeweave::detail
