// The tubal algebra by its definitions, cell by cell, in complex double precision.
#pragma once

#include <complex>
#include <numbers>
#include <random>
#include <vector>

#include "core/scalars.hpp"
#include "modeweave/tubal.hpp"

namespace modeweave::testing {

using Complex = std::complex<double>;
using tubal::Extents;
using tubal::Scalar;

struct Cube {
  Extents shape;
  std::vector<Complex> cells = std::vector<Complex>(shape[0] * shape[1] * shape[2]);

  Complex& operator()(std::size_t i, std::size_t j, std::size_t t) {
    return cells[(i * shape[1] + j) * shape[2] + t];
  }
  Complex operator()(std::size_t i, std::size_t j, std::size_t t) const {
    return cells[(i * shape[1] + j) * shape[2] + t];
  }

  template <class Cell>
  static Cube from(const Extents& shape, const Cell& cell) {
    Cube result{shape};
    for (std::size_t at = 0; at < result.cells.size(); ++at) {
      result.cells[at] = cell(at / shape[2] / shape[1], at / shape[2] % shape[1], at % shape[2]);
    }
    return result;
  }

  static Cube of(const tubal::Tensor& a) {
    Cube result{a.shape};
    detail::with_real_type(a.scalar, [&]<class T>() {
      const T* number = static_cast<const T*>(a.cells.get());
      for (Complex& cell : result.cells) {
        cell = {number[0], detail::is_complex(a.scalar) ? number[1] : 0};
        number += detail::parts_of(a.scalar);
      }
    });
    return result;
  }

  [[nodiscard]] tubal::Tensor as(Scalar scalar) const {
    return detail::with_real_type(scalar, [&]<class T>() {
      const auto numbers = std::make_shared<std::vector<T>>();
      for (const Complex cell : cells) {
        numbers->push_back(static_cast<T>(cell.real()));
        if (detail::is_complex(scalar)) numbers->push_back(static_cast<T>(cell.imag()));
      }
      return tubal::Tensor{{numbers, numbers->data()}, scalar, shape};
    });
  }
};

inline Cube random_cube(const Extents& shape, Scalar scalar, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<float> normal;
  return Cube::from(shape, [&](auto...) {
    const float re = normal(random);
    return Complex(re, detail::is_complex(scalar) ? normal(random) : 0);
  });
}

// The block-circulant product: a circular convolution of tubes.
inline Cube operator*(const Cube& a, const Cube& b) {
  const std::size_t n = a.shape[2];
  return Cube::from({a.shape[0], b.shape[1], n}, [&](auto i, auto j, auto t) {
    Complex sum;
    for (std::size_t k = 0; k < a.shape[1]; ++k) {
      for (std::size_t s = 0; s < n; ++s) sum += a(i, k, s) * b(k, j, (t + n - s) % n);
    }
    return sum;
  });
}

inline Cube adjoint(const Cube& a) {
  const std::size_t n = a.shape[2];
  return Cube::from({a.shape[1], a.shape[0], n},
                    [&](auto i, auto j, auto t) { return std::conj(a(j, i, (n - t) % n)); });
}

inline Cube identity(std::size_t n, std::size_t length) {
  return Cube::from({n, n, length},
                    [](auto i, auto j, auto t) { return i == j && t == 0 ? 1 : 0; });
}

inline Matrix<Complex> transform_matrix(tubal::NamedTransform name, std::size_t length) {
  Matrix<Complex> matrix(length, length);
  const auto n = static_cast<double>(length);
  for (std::size_t k = 0; k < length; ++k) {
    const double angle = std::numbers::pi * static_cast<double>(k) / n;
    for (std::size_t cell = 0; cell < length; ++cell) {
      const auto t = static_cast<double>(cell);
      matrix(k, cell) = name == tubal::NamedTransform::fft
                            ? std::polar(1.0, -2 * angle * t)
                            : std::cos(angle * (t + 0.5)) * std::sqrt((k == 0 ? 1 : 2) / n);
    }
  }
  return matrix;
}

inline Cube transformed(const Matrix<Complex>& matrix, const Cube& a) {
  return Cube::from(a.shape, [&](auto i, auto j, auto k) {
    Complex sum;
    for (std::size_t t = 0; t < a.shape[2]; ++t) sum += matrix(k, t) * a(i, j, t);
    return sum;
  });
}

// Relative to `expected`, unless that is smaller than 1. NaN fails any comparison with it.
inline double distance(const Cube& actual, const Cube& expected) {
  if (actual.shape != expected.shape) return HUGE_VAL;
  double gap = 0;
  double size = 0;
  for (std::size_t i = 0; i < actual.cells.size(); ++i) {
    gap += std::norm(actual.cells[i] - expected.cells[i]);
    size += std::norm(expected.cells[i]);
  }
  return std::sqrt(gap / std::max(size, 1.0));
}

}  // namespace modeweave::testing
