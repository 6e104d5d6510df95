// Multiplies small slices, one a lane.
#pragma once

#include "backends/cpu/simd/lanes.hpp"
#include "backends/cpu/tubal/lane_kernels.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

// A matrix of registers, with its imaginary parts `size` after its real ones.
template <class T>
struct LaneMatrix {
  Vector<T>* entries;
  std::size_t size, row_step, col_step;

  LaneMatrix(Vector<T>* room, std::size_t rows, std::size_t cols, bool adjoint)
      : entries(room),
        size(rows * cols),
        row_step(adjoint ? 1 : cols),
        col_step(adjoint ? rows : 1) {}

  void load(const LanePlanes<const T>& planes, bool complex, bool adjoint) {
    rows_to_lanes(planes.re, size, entries);
    if (!complex) return;
    rows_to_lanes(planes.im, size, entries + size);
    for (std::size_t i = 0; adjoint && i < size; ++i) entries[size + i] = -entries[size + i];
  }
  [[nodiscard]] Vector<T>* at(std::size_t row, std::size_t col) const {
    return entries + row * row_step + col * col_step;
  }
};

template <class T, bool Complex, std::size_t Width>
void multiply_strip(const LaneMatrix<T>& a, const LaneMatrix<T>& b, const LaneMatrix<T>& c,
                    std::size_t row, std::size_t col, std::size_t inner) {
  Vector<T> re[Width] = {};
  Vector<T> im[Width] = {};
  for (std::size_t k = 0; k < inner; ++k) {
    const Vector<T>* left = a.at(row, k);
#pragma GCC unroll 4
    for (std::size_t j = 0; j < Width; ++j) {
      const Vector<T>* right = b.at(k, col + j);
      re[j] += left[0] * right[0];
      if constexpr (Complex) {
        im[j] += left[0] * right[b.size];
        re[j] -= left[a.size] * right[b.size];
        im[j] += left[a.size] * right[0];
      }
    }
  }
#pragma GCC unroll 4
  for (std::size_t j = 0; j < Width; ++j) {
    c.at(row, col + j)[0] = re[j];
    if constexpr (Complex) c.at(row, col + j)[c.size] = im[j];
  }
}

template <class T, bool Complex>
void multiply_matrices(const LaneProduct<T>& product, const LaneMatrix<T>& a,
                       const LaneMatrix<T>& b, const LaneMatrix<T>& c) {
  for (std::size_t row = 0; row < product.rows; ++row) {
    std::size_t col = 0;
    for (; col + 4 <= product.cols; col += 4) {
      multiply_strip<T, Complex, 4>(a, b, c, row, col, product.inner);
    }
    for (; col < product.cols; ++col)
      multiply_strip<T, Complex, 1>(a, b, c, row, col, product.inner);
  }
}

template <class T>
void multiply_in_lanes(const LaneProduct<T>& product, T* scratch) {
  LaneMatrix<T> a(reinterpret_cast<Vector<T>*>(scratch), product.rows, product.inner,
                  product.left_adjoint);
  LaneMatrix<T> b(a.entries + 2 * a.size, product.inner, product.cols, product.right_adjoint);
  const LaneMatrix<T> c(b.entries + 2 * b.size, product.rows, product.cols, false);
  a.load(product.a, product.complex, product.left_adjoint);
  b.load(product.b, product.complex, product.right_adjoint);
  if (product.complex) {
    multiply_matrices<T, true>(product, a, b, c);
    lanes_to_rows(c.entries + c.size, c.size, product.c.im);
  } else {
    multiply_matrices<T, false>(product, a, b, c);
  }
  lanes_to_rows(c.entries, c.size, product.c.re);
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
