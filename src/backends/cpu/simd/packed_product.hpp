// Multiplies one pair of slices from packed copies. A complex product takes three real ones, by
// Gauss's trick: its errors are as small in norm, which is all that the transforms preserve. BLAS
// would need separate passes over memory for the trick's sums, and cannot overwrite an operand.
#pragma once

#include "backends/cpu/simd/lanes.hpp"
#include "backends/cpu/tubal/lane_kernels.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

// A tile's sums fill three quarters of the registers.
inline constexpr std::size_t kTileRows = kVectorBytes == 64 ? 8 : 4;
inline constexpr std::size_t kTileVectors = 3;

template <class T>
using Tile = Vector<T>[kTileRows][kTileVectors];

// Meanwhile it brings `inner` lines from `upcoming` into the L2 cache.
template <class T, std::size_t Vectors>
[[gnu::noinline]] void multiply_tile(const T* a, std::size_t a_stride, const Vector<T>* b,
                                     std::size_t inner, const T* upcoming, Tile<T>& out) {
  Vector<T> sums[kTileRows][Vectors] = {};
#pragma GCC unroll 2
  for (std::size_t k = 0; k < inner; ++k) {
    __builtin_prefetch(upcoming + k * kLineItems<T>, 0, 2);
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kTileRows; ++i) {
#pragma GCC unroll 3
      for (std::size_t v = 0; v < Vectors; ++v)
        sums[i][v] += a[i * a_stride + k] * b[k * Vectors + v];
    }
  }
#pragma GCC unroll 8
  for (std::size_t i = 0; i < kTileRows; ++i) {
#pragma GCC unroll 3
    for (std::size_t v = 0; v < Vectors; ++v) out[i][v] = sums[i][v];
  }
}

template <class T>
class PackedMultiplier {
 public:
  PackedMultiplier(const PackedProduct<T>& product, T* scratch)
      : p_(product),
        terms_(product.c_im != nullptr ? 3 : 1),
        vectors_((product.cols + kLanes<T> - 1) / kLanes<T>),
        a_stride_((product.inner + kLineItems<T> - 1) / kLineItems<T> * kLineItems<T>),
        a_(scratch),
        b_(reinterpret_cast<Vector<T>*>(scratch + 3 * product.band * a_stride_)) {}

  void run() const {
    pack_b();
    for (std::size_t top = 0; top < p_.rows; top += p_.band) {
      const std::size_t height = p_.rows - top < p_.band ? p_.rows - top : p_.band;
      pack_a(top, height);
      for (std::size_t first = 0; first < vectors_; first += panel_width(first)) {
        const std::size_t width = panel_width(first);
        if (width == 3) multiply_panel<3>(top, height, first);
        if (width == 2) multiply_panel<2>(top, height, first);
        if (width == 1) multiply_panel<1>(top, height, first);
      }
    }
  }

 private:
  [[nodiscard]] std::size_t panel_width(std::size_t first) const {
    const std::size_t left = vectors_ - first;
    return left == 4 ? 2 : left < kTileVectors ? left : kTileVectors;  // A panel of one is slow.
  }

  // Up to a register of a row, padded with zeros.
  [[gnu::always_inline]] static Vector<T> fetch(const T* row, std::size_t step, std::size_t col,
                                                std::size_t cols) {
    if (step == 1 && col + kLanes<T> <= cols) return load_vector(row + col);
    Vector<T> part{};
    for (std::size_t lane = 0; lane < kLanes<T> && col + lane < cols; ++lane)
      part[lane] = row[(col + lane) * step];
    return part;
  }

  // The real part, the imaginary part and their sum, `apart` registers from each other.
  [[gnu::always_inline]] void pack(const PlanarView<T>& x, std::size_t row, std::size_t col,
                                   std::size_t cols, Vector<T>* out, std::size_t apart) const {
    const Vector<T> re = fetch(x.re + row * x.row_step, x.col_step, col, cols);
    out[0] = re;
    if (terms_ == 1) return;
    const Vector<T> im = fetch(x.im + row * x.row_step, x.col_step, col, cols) * x.sign;
    out[apart] = im;
    out[2 * apart] = re + im;
  }

  void pack_b() const {
    const PackedMultiplier self = *this;  // The stores could otherwise change its members.
    for (std::size_t k = 0; k < self.p_.inner; ++k) {
      for (std::size_t first = 0; first < self.vectors_; first += self.panel_width(first)) {
        const std::size_t width = self.panel_width(first);
        Vector<T>* const out = self.b_ + first * self.terms_ * self.p_.inner + k * width;
        for (std::size_t v = 0; v < width; ++v) {
          self.pack(self.p_.b, k, (first + v) * kLanes<T>, self.p_.cols, out + v,
                    width * self.p_.inner);
        }
      }
    }
  }

  // The last tile's spare rows repeat the last row.
  void pack_a(std::size_t top, std::size_t height) const {
    const PackedMultiplier self = *this;
    for (std::size_t i = 0; i < height || i % kTileRows != 0; ++i) {
      auto* const out = reinterpret_cast<Vector<T>*>(self.a_ + i * self.a_stride_);
      for (std::size_t col = 0; col < self.p_.inner; col += kLanes<T>) {
        self.pack(self.p_.a, top + (i < height ? i : height - 1), col, self.p_.inner,
                  out + col / kLanes<T>, self.p_.band * self.a_stride_ / kLanes<T>);
      }
    }
  }

  template <std::size_t Vectors>
  void multiply_panel(std::size_t top, std::size_t height, std::size_t first) const {
    const std::size_t inner = p_.inner;
    const Vector<T>* const panel = b_ + first * terms_ * inner;
    const bool last = first + Vectors == vectors_;
    const auto* upcoming = reinterpret_cast<const T*>(last ? b_ : panel + Vectors * terms_ * inner);
    const T* const upcoming_end = upcoming + (kTileVectors * terms_ - 1) * kLanes<T> * inner;
    for (std::size_t row = 0; row < height; row += kTileRows) {
      Tile<T> tiles[3];
      for (std::size_t term = 0; term < terms_; ++term) {
        multiply_tile<T, Vectors>(a_ + (term * p_.band + row) * a_stride_, a_stride_,
                                  panel + term * Vectors * inner, inner, upcoming, tiles[term]);
        if (upcoming < upcoming_end) upcoming += inner * kLineItems<T>;
      }
      for (std::size_t i = 0; i < kTileRows && row + i < height; ++i) {
        for (std::size_t v = 0; v < Vectors; ++v) {
          const std::size_t col = (first + v) * kLanes<T>;
          if (terms_ == 1) {
            store(tiles[0][i][v], p_.c_re, top + row + i, col);
          } else {
            store(tiles[0][i][v] - tiles[1][i][v], p_.c_re, top + row + i, col);
            store(tiles[2][i][v] - tiles[0][i][v] - tiles[1][i][v], p_.c_im, top + row + i, col);
          }
        }
      }
    }
  }

  [[gnu::always_inline]] void store(Vector<T> part, T* plane, std::size_t row,
                                    std::size_t col) const {
    T* const out = plane + row * p_.cols + col;
    if (col + kLanes<T> <= p_.cols) {
      std::memcpy(out, &part, kVectorBytes);
    } else {
      for (std::size_t lane = 0; col + lane < p_.cols; ++lane) out[lane] = part[lane];
    }
  }

  PackedProduct<T> p_;
  std::size_t terms_, vectors_, a_stride_;
  T* a_;
  Vector<T>* b_;
};

template <class T>
void multiply_packed(const PackedProduct<T>& product, T* scratch) {
  PackedMultiplier<T>(product, scratch).run();
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
