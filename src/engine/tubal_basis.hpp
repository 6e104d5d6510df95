// A transform along tubes of one length and type, and the slices that it leaves to compute on.
#pragma once

#include <complex>
#include <memory>
#include <vector>

#include "core/scalars.hpp"
#include "modeweave/matrix.hpp"

namespace modeweave::detail {

// The slices are real at the two ends, and complex between. Of two conjugates, one is kept.
struct SliceLayout {
  Scalar precision = Scalar::float64;  // A real type.
  std::size_t count = 0;
  std::size_t leading_real = 0;
  std::size_t trailing_real = 0;

  [[nodiscard]] std::size_t complex_count() const { return count - leading_real - trailing_real; }
  [[nodiscard]] bool is_real(std::size_t slice) const {
    return slice < leading_real || slice >= count - trailing_real;
  }
  // The narrowest type that holds every slice.
  [[nodiscard]] Scalar scalar() const {
    return complex_count() == 0 ? precision : complex_of(precision);
  }
  bool operator==(const SliceLayout&) const = default;
};

struct Basis {
  // The identity only changes the layout.
  enum class Kind { fft, dct, matrix, identity };

  Kind kind = Kind::fft;
  std::size_t length = 0;
  Scalar tubes = Scalar::float64;
  SliceLayout layout;
  // For a matrix: slices = forward tube, and tube = backward slices, or its real part.
  Matrix<std::complex<double>> forward;
  Matrix<std::complex<double>> backward;
  // l, where M^H M = l I. Zero if there is none.
  double gain = 0;
  // An estimate of how much the transform magnifies rounding errors.
  double condition = 1;

  // How many slices of the whole spectrum this one stands for.
  [[nodiscard]] double multiplicity(std::size_t slice) const {
    return is_complex(tubes) || layout.is_real(slice) ? 1 : 2;
  }
};

// Matrices of one size, in the memory and the arrangement of the back end that made them.
struct Slices {
  SliceLayout layout;
  std::size_t rows = 0;
  std::size_t cols = 0;
  std::shared_ptr<void> data;
};

}  // namespace modeweave::detail
