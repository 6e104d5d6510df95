// One-sided Jacobi on small slices, one a lane. It has no branch that lanes could disagree on.
#pragma once

#include "backends/cpu/simd/lanes.hpp"

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

using Doubles = Vector<double>;

inline Doubles square_root(Doubles x) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_pd(0xFF, x);
#elif defined(__AVX2__)
  return _mm256_sqrt_pd(x);
#else
  return Doubles{__builtin_sqrt(x[0]), __builtin_sqrt(x[1])};
#endif
}

// Two columns, and the rotation that makes them orthogonal.
template <bool Complex>
struct ColumnPair {
  static constexpr std::size_t kParts = Complex ? 2 : 1;

  Doubles* p;
  Doubles* q;
  Doubles cosine, sine_re, sine_im;

  // Returns the squared cosine of the columns' angle.
  Doubles aim(std::size_t rows, double floor) {
    Doubles pp[2] = {};
    Doubles qq[2] = {};
    Doubles re[2] = {};
    Doubles im[2] = {};
    for (std::size_t i = 0; i < rows * kParts; i += kParts) {
      pp[0] += p[i] * p[i];
      qq[0] += q[i] * q[i];
      re[0] += p[i] * q[i];
      if constexpr (Complex) {
        pp[1] += p[i + 1] * p[i + 1];
        qq[1] += q[i + 1] * q[i + 1];
        re[1] += p[i + 1] * q[i + 1];
        im[0] += p[i] * q[i + 1];
        im[1] += p[i + 1] * q[i];
      }
    }
    const Doubles left = pp[0] + pp[1];
    const Doubles right = qq[0] + qq[1];
    const Doubles dot_re = re[0] + re[1];
    const Doubles dot_im = im[0] - im[1];
    const Doubles dot = dot_re * dot_re + dot_im * dot_im;
    const auto active = (left > floor) & (right > floor) & (dot > left * right * 1e-33);
    const Doubles gap = (right - left) * 0.5;
    const Doubles reach = (gap < 0 ? -gap : gap) + square_root(gap * gap + dot);
    const Doubles scale = 1 / square_root(reach * reach + dot);
    const Doubles signed_scale = active ? (gap < 0 ? -scale : scale) : Doubles{};
    cosine = active ? reach * scale : Doubles{} + 1;
    sine_re = dot_re * signed_scale;
    sine_im = dot_im * signed_scale;
    return active ? dot / (left * right) : Doubles{};
  }

  void rotate(std::size_t height) const {
    const ColumnPair pair = *this;  // The stores below could otherwise change it.
    for (std::size_t i = 0; i < height * kParts; i += kParts) {
      const Doubles p_re = pair.p[i];
      const Doubles q_re = pair.q[i];
      Doubles new_p = pair.cosine * p_re - pair.sine_re * q_re;
      Doubles new_q = pair.cosine * q_re + pair.sine_re * p_re;
      if constexpr (Complex) {
        const Doubles p_im = pair.p[i + 1];
        const Doubles q_im = pair.q[i + 1];
        new_p -= pair.sine_im * q_im;
        new_q -= pair.sine_im * p_im;
        pair.p[i + 1] = pair.cosine * p_im - pair.sine_re * q_im + pair.sine_im * q_re;
        pair.q[i + 1] = pair.cosine * q_im + pair.sine_re * p_im + pair.sine_im * p_re;
      }
      pair.p[i] = new_p;
      pair.q[i] = new_q;
    }
  }
};

// A band of columns stays in cache while every later column passes it. The pairs on one
// anti-diagonal share no column, so their square roots overlap.
template <bool Complex>
double sweep_columns(Doubles* columns, std::size_t rows, std::size_t height, std::size_t cols,
                     double floor) {
  const std::size_t stride = height * ColumnPair<Complex>::kParts;
  const std::size_t band = stride * kVectorBytes <= 4096 ? 4 : 2;
  Doubles worst{};
  for (std::size_t first = 0; first + 1 < cols; first += band) {
    for (std::size_t sum = 2 * first + 1; sum < first + band + cols - 1; ++sum) {
      ColumnPair<Complex> pairs[4];
      std::size_t count = 0;
      for (std::size_t p = first; p < first + band && 2 * p < sum; ++p) {
        if (sum - p >= cols) continue;
        pairs[count].p = columns + p * stride;
        pairs[count].q = columns + (sum - p) * stride;
        const Doubles found = pairs[count++].aim(rows, floor);
        worst = found > worst ? found : worst;
      }
      for (std::size_t i = 0; i < count; ++i) pairs[i].rotate(height);
    }
  }
  double result = 0;
  for (std::size_t lane = 0; lane < kLanes<double>; ++lane) {
    result = worst[lane] > result ? worst[lane] : result;
  }
  return result;
}

inline double jacobi_sweep(double* columns, std::size_t rows, std::size_t height, std::size_t cols,
                           bool complex, double floor) {
  const auto sweep = complex ? sweep_columns<true> : sweep_columns<false>;
  return sweep(reinterpret_cast<Doubles*>(columns), rows, height, cols, floor);
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
