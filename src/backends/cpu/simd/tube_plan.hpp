// The transforms themselves, on tubes that lie across SIMD lanes.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <vector>

#include "backends/cpu/simd/lanes.hpp"
#include "backends/cpu/tubal/lane_kernels.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

// pocketfft finds this one first. It asks for sizes that the standard's does not allow.
inline void* aligned_alloc(std::size_t alignment, std::size_t bytes) {
  return std::aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
}

// Included here so that each instruction set's copy has names of its own. The headers that it
// needs are all included above.
#define POCKETFFT_NO_MULTITHREADING
#define POCKETFFT_CACHE_SIZE 0
#include MODEWEAVE_POCKETFFT

template <class T>
class TubePlan {
 public:
  TubePlan(TubeTransform transform, std::size_t length) {
    if (transform == TubeTransform::real_fft && length % 2 == 0) {
      complex_ = std::make_unique<ComplexFft>(length / 2);
      const pocketfft::detail::sincos_2pibyn<T> roots(length);
      for (std::size_t k = 0; k <= length / 4; ++k) roots_.push_back(roots[k]);
    } else if (transform == TubeTransform::real_fft) {
      real_ = std::make_unique<RealFft>(length);
    } else if (transform == TubeTransform::complex_fft) {
      complex_ = std::make_unique<ComplexFft>(length);
    } else if (transform != TubeTransform::none) {
      dct_ = std::make_unique<Dct>(length);
    }
  }

  // How many registers after its tube a spectrum begins.
  [[nodiscard]] std::size_t spectrum_offset() const { return roots_.empty() ? 0 : 1; }

  // The real FFT's order is r0, r1, i1, r2, i2 and so on, which is the order of the planes.
  void run(const TubePass<T>& pass, Vector<T>* tube) const {
    const std::size_t n = pass.length;
    const T fft_scale = pass.inverse ? 1 / static_cast<T>(n) : 1;
    if (!roots_.empty()) {
      run_halved(pass, tube);
    } else if (real_) {
      real_->exec(tube, fft_scale, !pass.inverse);
    } else if (complex_) {
      complex_->exec(reinterpret_cast<Cell*>(tube), fft_scale, !pass.inverse);
    } else if (pass.transform == TubeTransform::real_dct) {
      run_dct(pass, tube);
    } else if (pass.transform == TubeTransform::complex_dct) {
      Vector<T>* const line = tube + 2 * n;
      for (std::size_t part = 0; part < 2; ++part) {
        for (std::size_t i = 0; i < n; ++i) line[i] = tube[2 * i + part];
        run_dct(pass, line);
        for (std::size_t i = 0; i < n; ++i) tube[2 * i + part] = line[i];
      }
    }
  }

 private:
  using RealFft = pocketfft::detail::pocketfft_r<T>;
  using ComplexFft = pocketfft::detail::pocketfft_c<T>;
  using Dct = pocketfft::detail::T_dcst23<T>;
  using Cell = pocketfft::detail::cmplx<Vector<T>>;

  // A real tube as a complex one of half its length, whose FFT takes fewer passes.
  void run_halved(const TubePass<T>& pass, Vector<T>* tube) const {
    const std::size_t n = pass.length;
    const T scale = pass.inverse ? 1 / static_cast<T>(n) : T{0.5};
    const T turn = pass.inverse ? scale : -scale;
    if (!pass.inverse) complex_->exec(reinterpret_cast<Cell*>(tube), 1, true);
    const Vector<T> first = tube[pass.inverse ? 1 : 0];
    const Vector<T> second = tube[pass.inverse ? n : 1];
    tube[pass.inverse ? 0 : 1] = (first + second) * (pass.inverse ? scale : 1);
    tube[pass.inverse ? 1 : n] = (first - second) * (pass.inverse ? scale : 1);
    const auto* const roots = roots_.data();
    for (std::size_t k = 1; k <= n / 4; ++k) {
      Vector<T>* const low = tube + 2 * k;
      Vector<T>* const high = tube + n - 2 * k;
      const Vector<T> sum_re = (low[0] + high[0]) * scale;
      const Vector<T> sum_im = (low[1] - high[1]) * scale;
      const Vector<T> gap_re = low[0] - high[0];
      const Vector<T> gap_im = low[1] + high[1];
      const T root_re = -roots[k].i * scale;
      const T root_im = roots[k].r * turn;
      const Vector<T> turned_re = gap_re * root_re - gap_im * root_im;
      const Vector<T> turned_im = gap_re * root_im + gap_im * root_re;
      low[0] = sum_re + turned_re;
      low[1] = sum_im + turned_im;
      high[0] = sum_re - turned_re;
      high[1] = turned_im - sum_im;
    }
    if (pass.inverse) complex_->exec(reinterpret_cast<Cell*>(tube), 1, false);
  }

  void run_dct(const TubePass<T>& pass, Vector<T>* line) const {
    const auto scale = static_cast<T>(1 / __builtin_sqrt(2 * static_cast<double>(pass.length)));
    dct_->exec(line, scale, true, pass.inverse ? 3 : 2, true);
  }

  std::unique_ptr<RealFft> real_;
  std::unique_ptr<ComplexFft> complex_;
  std::unique_ptr<Dct> dct_;
  std::vector<pocketfft::detail::cmplx<T>> roots_;
};

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
