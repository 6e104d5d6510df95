#pragma once

#include <cstddef>
#include <type_traits>

namespace modeweave::detail {

enum class Simd { baseline, avx2, avx512 };

// The best instruction set that this CPU has, or the one that MODEWEAVE_SIMD caps it at.
Simd simd_level();

// A body may take the width of the vectors, in bytes, as a constant.
template <std::size_t VectorBytes, class Body>
[[gnu::always_inline]] inline auto run_with_width(const Body& body) {
  if constexpr (std::is_invocable_v<const Body&>) {
    return body();
  } else {
    return body(std::integral_constant<std::size_t, VectorBytes>());
  }
}

// The body is a copy, so that the compiler knows that no store changes its captures.
#ifdef __x86_64__
template <class Body>
[[gnu::target("avx2,bmi,bmi2,popcnt"), gnu::flatten]] auto run_with_avx2(Body body) {
  return run_with_width<32>(body);
}

template <class Body>
[[gnu::target("avx512f,avx512dq,avx512bw,avx512vl,bmi,bmi2,popcnt"), gnu::flatten]] auto
run_with_avx512(Body body) {
  return run_with_width<64>(body);
}
#endif

// Runs plain loops as the compiler vectorises them for this CPU. All that `body` calls is compiled
// again for each instruction set, so keep it small. Its result must not depend on which one runs.
template <class Body>
auto vectorized(const Body& body) {
// A sanitizer would only check the same source three times.
#if defined(__x86_64__) && !defined(MODEWEAVE_SANITIZE)
  static const Simd level = simd_level();
  if (level == Simd::avx512) return run_with_avx512(body);
  if (level == Simd::avx2) return run_with_avx2(body);
#endif
  return run_with_width<16>(body);
}

}  // namespace modeweave::detail
