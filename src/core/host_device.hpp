// What code that runs on both the CPU and a GPU is written with.
#pragma once

#include <cmath>

#ifdef __CUDACC__
#define MODEWEAVE_SHARED __host__ __device__ __forceinline__
#define MODEWEAVE_VECTOR_LOOP
#else
#define MODEWEAVE_SHARED inline
#define MODEWEAVE_VECTOR_LOOP _Pragma("omp simd")
#endif

namespace modeweave::detail {

// A real or complex number, laid out as T or std::complex<T>, and aligned so that a GPU moves it
// at once. A real one has no imaginary part to store or to compute with.
template <class T, bool Complex>
struct alignas(sizeof(T) * (Complex ? 2 : 1)) Number {
  using Real = T;
  static constexpr bool kComplex = Complex;

  T part[Complex ? 2 : 1];

  MODEWEAVE_SHARED static Number of(T re, [[maybe_unused]] T im = 0) {
    if constexpr (Complex) {
      return {{re, im}};
    } else {
      return {{re}};
    }
  }
  [[nodiscard]] MODEWEAVE_SHARED T re() const { return part[0]; }
  [[nodiscard]] MODEWEAVE_SHARED T im() const { return Complex ? part[Complex ? 1 : 0] : 0; }
  [[nodiscard]] MODEWEAVE_SHARED Number conj() const { return of(re(), -im()); }
  [[nodiscard]] MODEWEAVE_SHARED T square() const {
    return Complex ? re() * re() + im() * im() : re() * re();
  }
  // The larger part's magnitude, which cannot overflow.
  [[nodiscard]] MODEWEAVE_SHARED T size() const {
    return std::fabs(re()) < std::fabs(im()) ? std::fabs(im()) : std::fabs(re());
  }
  [[nodiscard]] MODEWEAVE_SHARED bool is_nan() const {
    return std::isnan(re()) || std::isnan(im());
  }

  MODEWEAVE_SHARED Number operator+(Number b) const { return of(re() + b.re(), im() + b.im()); }
  MODEWEAVE_SHARED Number operator-(Number b) const { return of(re() - b.re(), im() - b.im()); }
  MODEWEAVE_SHARED Number operator*(T b) const { return of(re() * b, im() * b); }
  MODEWEAVE_SHARED Number operator*(Number b) const {
    if constexpr (Complex) {
      return of(re() * b.re() - im() * b.im(), re() * b.im() + im() * b.re());
    } else {
      return of(re() * b.re());
    }
  }
};

// A power of two that brings `largest` near 1. T holds both it and its reciprocal.
template <class T>
MODEWEAVE_SHARED T unit_scale(T largest) {
  constexpr int kLimit = sizeof(T) == 4 ? 126 : 1022;
  int exponent = 0;
  std::frexp(largest, &exponent);
  return std::ldexp(T{1}, exponent > kLimit ? -kLimit : exponent < -kLimit ? kLimit : -exponent);
}

}  // namespace modeweave::detail
