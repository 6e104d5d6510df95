#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace modeweave::detail {

// Rows that a component does not use decay towards zero as ALS runs, and x86 is many times slower
// on subnormal numbers. While this lives, the thread rounds such results to zero.
class FlushSubnormals {
 public:
#ifdef __x86_64__
  explicit FlushSubnormals(bool enabled = true) : saved_(_mm_getcsr()) {
    if (enabled) _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON);
  }
  ~FlushSubnormals() { _mm_setcsr(saved_); }
#else
  explicit FlushSubnormals(bool /*enabled*/ = true) {}
#endif
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  [[maybe_unused]] unsigned saved_ = 0;
};

}  // namespace modeweave::detail
