// Dense third-order tensors for the tubal algebra. Their shape is (rows, columns, tube length).
#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <type_traits>

#include "modeweave/resources.hpp"

namespace modeweave::tubal {

enum class Scalar { float32, float64, complex64, complex128 };

/// The Scalar of float, double, or a std::complex of either.
template <class T>
constexpr Scalar scalar_of() {
  if constexpr (std::is_same_v<T, float>) {
    return Scalar::float32;
  } else if constexpr (std::is_same_v<T, double>) {
    return Scalar::float64;
  } else if constexpr (std::is_same_v<T, std::complex<float>>) {
    return Scalar::complex64;
  } else {
    static_assert(std::is_same_v<T, std::complex<double>>);
    return Scalar::complex128;
  }
}

using Extents = std::array<std::size_t, 3>;

/// A read-only tensor in the caller's memory. Strides count cells, and default to contiguous
/// tubes. For tubes along another axis, permute the shape and the strides.
struct View {
  const void* cells = nullptr;
  Scalar scalar = Scalar::float64;
  Extents shape = {};
  std::array<std::ptrdiff_t, 3> strides = {static_cast<std::ptrdiff_t>(shape[1] * shape[2]),
                                           static_cast<std::ptrdiff_t>(shape[2]), 1};
  /// Where the cells are: cpu or cuda.
  Device device = Device::cpu;

  template <class T>
  static View of(const T* cells, const Extents& shape) {
    return {cells, scalar_of<T>(), shape};
  }
};

/// A result: contiguous, with tubes fastest, and where the first input was. Copies share cells.
struct Tensor {
  std::shared_ptr<void> cells;
  Scalar scalar = Scalar::float64;
  Extents shape = {};
  Device device = Device::cpu;
  int card = 0;

  [[nodiscard]] std::size_t size() const { return shape[0] * shape[1] * shape[2]; }

  template <class T>
  [[nodiscard]] T* data() const {
    if (scalar != scalar_of<T>()) throw std::invalid_argument("the cells have another type");
    return static_cast<T*>(cells.get());
  }

  operator View() const {
    return {.cells = cells.get(), .scalar = scalar, .shape = shape, .device = device};
  }
};

}  // namespace modeweave::tubal
