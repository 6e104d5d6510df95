#include "core/simd.hpp"

#include <cstdlib>
#include <string_view>

#include "core/errors.hpp"

namespace modeweave::detail {

Simd simd_level() {
  const char* setting = std::getenv("MODEWEAVE_SIMD");
  const std::string_view cap = setting != nullptr && *setting != '\0' ? setting : "avx512";
  if (cap != "avx512" && cap != "avx2" && cap != "baseline") {
    refuse("MODEWEAVE_SIMD is '", cap, "', but must be avx512, avx2 or baseline");
  }
#ifdef __x86_64__
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") &&
                      __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  if (avx512 && cap == "avx512") return Simd::avx512;
  if (avx2 && cap != "baseline") return Simd::avx2;
#endif
  return Simd::baseline;
}

}  // namespace modeweave::detail
