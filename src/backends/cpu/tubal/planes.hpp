// How the CPU holds slices: as row-major planes of real numbers, one for a real slice and two for a
// complex one. A real tensor's half spectrum then has as many planes as its tubes have cells.
#pragma once

#include "core/memory.hpp"
#include "core/shape.hpp"
#include "engine/tubal_basis.hpp"

namespace modeweave::detail {

inline std::size_t plane_count(const SliceLayout& layout) {
  return layout.count + layout.complex_count();
}

inline std::size_t first_plane(const SliceLayout& layout, std::size_t slice) {
  const std::size_t after_leading = slice - std::min(slice, layout.leading_real);
  return slice + std::min(after_leading, layout.complex_count());
}

// An odd number of cache lines, so that a tube's numbers do not all fall in one cache set.
inline std::size_t plane_stride(const Slices& a) {
  const std::size_t line = kCacheLine / size_of(a.layout.precision);
  const std::size_t entries = a.rows * a.cols;
  return entries < 16 * line ? entries : (ceil_div(entries, line) | 1) * line;
}

// One slice. A real one has no imaginary plane.
template <class T>
struct Planes {
  T* re;
  T* im;
  std::size_t rows, cols;

  Planes(const Slices& a, std::size_t slice)
      : re(static_cast<T*>(a.data.get()) + first_plane(a.layout, slice) * plane_stride(a)),
        im(a.layout.is_real(slice) ? nullptr : re + plane_stride(a)),
        rows(a.rows),
        cols(a.cols) {}

  [[nodiscard]] std::complex<T> get(std::size_t row, std::size_t col) const {
    return {re[row * cols + col], im != nullptr ? im[row * cols + col] : 0};
  }
  void set(std::size_t row, std::size_t col, std::complex<T> value) const {
    re[row * cols + col] = value.real();
    if (im != nullptr) im[row * cols + col] = value.imag();
  }
  // Sets each entry to entry(row, col).
  template <class Entry>
  void fill(const Entry& entry) const {
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t col = 0; col < cols; ++col) set(row, col, entry(row, col));
    }
  }
};

}  // namespace modeweave::detail
