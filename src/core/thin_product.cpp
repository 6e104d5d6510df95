#include "core/thin_product.hpp"

#include <cstring>

#include "core/blas.hpp"
#include "core/shape.hpp"
#include "core/simd.hpp"

namespace modeweave::detail {
namespace {

// A panel of b this deep stays in the first cache.
constexpr std::size_t kPanelDepth = 160;

template <class T>
struct ThinProduct {
  MatrixView<T> a, b;
  T* c;
  std::size_t c_stride;
  bool adds;
};

// All of c's rows in one panel of columns, `Rows` at a time, with their sums in registers.
template <class T, std::size_t Bytes, std::size_t Rows, std::size_t Vectors>
[[gnu::always_inline]] inline void multiply_panel(const ThinProduct<T>& p) {
  using Vector [[gnu::vector_size(Bytes), gnu::aligned(sizeof(T)), gnu::may_alias]] = T;
  constexpr std::size_t kLanes = Bytes / sizeof(T);
  for (std::size_t first = 0; first < p.a.rows; first += Rows) {
    const std::size_t count = std::min(Rows, p.a.rows - first);
    const T* left[Rows];
    Vector sums[Rows][Vectors];
#pragma GCC unroll 8
    for (std::size_t i = 0; i < Rows; ++i) {
      left[i] = &p.a(first + std::min(i, count - 1), 0);
#pragma GCC unroll 3
      for (std::size_t v = 0; v < Vectors; ++v) sums[i][v] = Vector{};
    }
    const T* right = p.b.data;
    for (std::ptrdiff_t k = 0, end = static_cast<std::ptrdiff_t>(p.a.cols) * p.a.col_stride;
         k != end; k += p.a.col_stride, right += p.b.row_stride) {
#pragma GCC unroll 3
      for (std::size_t v = 0; v < Vectors; ++v) {
        // The hardware cannot follow so many rows of b at once.
        __builtin_prefetch(right + (v + 2 * Vectors) * kLanes, 0, 2);
      }
#pragma GCC unroll 8
      for (std::size_t i = 0; i < Rows; ++i) {
#pragma GCC unroll 3
        for (std::size_t v = 0; v < Vectors; ++v)
          sums[i][v] += left[i][k] * *reinterpret_cast<const Vector*>(right + v * kLanes);
      }
    }
#pragma GCC unroll 8
    for (std::size_t i = 0; i < Rows; ++i) {
      if (i >= count) break;
      T* const out = p.c + (first + i) * p.c_stride;
#pragma GCC unroll 3
      for (std::size_t v = 0; v < Vectors; ++v) {
        if ((v + 1) * kLanes <= p.b.cols) {
          auto* const whole = reinterpret_cast<Vector*>(out + v * kLanes);
          *whole = p.adds ? *whole + sums[i][v] : sums[i][v];
          continue;
        }
        T tail[kLanes];
        *reinterpret_cast<Vector*>(tail) = sums[i][v];
#pragma GCC unroll 1
        for (std::size_t j = v * kLanes; j < p.b.cols; ++j)
          out[j] = (p.adds ? out[j] : 0) + tail[j - v * kLanes];
      }
    }
  }
}

template <class T, std::size_t Bytes, std::size_t Rows>
[[gnu::always_inline]] inline void multiply_panels(const ThinProduct<T>& whole) {
  constexpr std::size_t kLanes = Bytes / sizeof(T);
  constexpr std::size_t kWidth = 3 * kLanes;
  alignas(64) T packed[kPanelDepth * kWidth];
  const std::size_t depth = ceil_div(whole.a.cols, ceil_div(whole.a.cols, kPanelDepth));
  for (std::size_t k = 0; k < whole.a.cols; k += depth) {
    for (std::size_t column = 0; column < whole.b.cols; column += kWidth) {
      ThinProduct<T> p = whole;
      p.a.data = &whole.a(0, k);
      p.b.data = &whole.b(k, column);
      p.a.cols = p.b.rows = std::min(depth, whole.a.cols - k);
      p.b.cols = std::min(kWidth, whole.b.cols - column);
      p.c += column;
      p.adds |= k != 0;
      if (p.b.col_stride != 1 || p.b.cols % kLanes != 0) {
        std::memset(packed, 0, p.b.rows * kWidth * sizeof(T));
        for (std::size_t j = 0; j < p.b.cols; ++j) {
          for (std::size_t i = 0; i < p.b.rows; ++i) packed[i * kWidth + j] = p.b(i, j);
        }
        p.b = {packed, p.b.rows, p.b.cols, kWidth};
      }
      if (p.b.cols > 2 * kLanes) {
        multiply_panel<T, Bytes, Rows, 3>(p);
      } else if (p.b.cols > kLanes) {
        multiply_panel<T, Bytes, Rows == 8 ? 8 : 6, 2>(p);
      } else {
        multiply_panel<T, Bytes, 8, 1>(p);
      }
    }
  }
}

#ifdef __x86_64__
template <class T>
[[gnu::target("avx2,fma")]] void multiply_with_avx2(const ThinProduct<T>& p) {
  multiply_panels<T, 32, 4>(p);
}

template <class T>
[[gnu::target("avx512f,avx512vl,fma")]] void multiply_with_avx512(const ThinProduct<T>& p) {
  multiply_panels<T, 64, 8>(p);
}
#endif

}  // namespace

template <class T>
void multiply_thin(MatrixView<T> a, MatrixView<T> b, T* c, std::size_t c_stride, bool adds) {
#ifdef __x86_64__
  static const Simd level = simd_level();
  if (level == Simd::avx512) return multiply_with_avx512<T>({a, b, c, c_stride, adds});
  if (level == Simd::avx2) return multiply_with_avx2<T>({a, b, c, c_stride, adds});
#endif
  multiply<T>(a, b, c, c_stride, 1, adds ? 1 : 0);
}

template <class T>
void multiply_rows(MatrixView<T> a, MatrixView<T> b, T* c, std::size_t c_stride) {
  if (a.rows > 1) return multiply(a, b.transposed(), c, c_stride);
  vectorized([=] {
    using Vector [[gnu::vector_size(32), gnu::aligned(sizeof(T)), gnu::may_alias]] = T;
    constexpr std::size_t kLanes = 32 / sizeof(T);
    const std::size_t whole = b.cols / kLanes;
    for (std::size_t i = 0; i < b.rows; ++i) {
      const T* const row = &b(i, 0);
      Vector sums{};
      for (std::size_t v = 0; v < whole; ++v)
        sums +=
            reinterpret_cast<const Vector*>(a.data)[v] * reinterpret_cast<const Vector*>(row)[v];
      T sum = 0;
      for (std::size_t lane = 0; lane < kLanes; ++lane) sum += sums[lane];
      for (std::size_t j = whole * kLanes; j < b.cols; ++j) sum += a.data[j] * row[j];
      c[i] = sum;
    }
  });
}

template void multiply_rows(MatrixView<float>, MatrixView<float>, float*, std::size_t);
template void multiply_rows(MatrixView<double>, MatrixView<double>, double*, std::size_t);
template void multiply_thin(MatrixView<float>, MatrixView<float>, float*, std::size_t, bool);
template void multiply_thin(MatrixView<double>, MatrixView<double>, double*, std::size_t, bool);

}  // namespace modeweave::detail
