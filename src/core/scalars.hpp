// The four scalar types of dense tubal work, which are told apart at run time.
#pragma once

#include <complex>
#include <limits>

#include "core/host_device.hpp"
#include "modeweave/tubal_tensor.hpp"

namespace modeweave::detail {

using tubal::Scalar;

template <class S>
using RealOf = decltype(std::real(S{}));
template <class S>
inline constexpr bool kIsComplex = !std::is_floating_point_v<S>;

constexpr bool is_complex(Scalar s) { return s == Scalar::complex64 || s == Scalar::complex128; }
constexpr bool is_single(Scalar s) { return s == Scalar::float32 || s == Scalar::complex64; }
constexpr Scalar real_of(Scalar s) { return is_single(s) ? Scalar::float32 : Scalar::float64; }
constexpr Scalar complex_of(Scalar s) {
  return is_single(s) ? Scalar::complex64 : Scalar::complex128;
}
constexpr std::size_t parts_of(Scalar s) { return is_complex(s) ? 2 : 1; }
constexpr std::size_t size_of(Scalar s) { return (is_single(s) ? 4 : 8) * parts_of(s); }
constexpr double epsilon_of(Scalar s) {
  return is_single(s) ? std::numeric_limits<float>::epsilon()
                      : std::numeric_limits<double>::epsilon();
}

// A double, so that no product of sizes overflows.
constexpr double bytes_of(Scalar s, const tubal::Extents& shape) {
  auto bytes = static_cast<double>(size_of(s));
  for (const std::size_t size : shape) bytes *= static_cast<double>(size);
  return bytes;
}

// Calls body.operator()<T>() with float or double.
template <class Body>
decltype(auto) with_real_type(Scalar s, const Body& body) {
  if (is_single(s)) return body.template operator()<float>();
  return body.template operator()<double>();
}

// The same with the Number that a cell is.
template <class Body>
decltype(auto) with_number_type(Scalar s, const Body& body) {
  return with_real_type(s, [&]<class T>() {
    if (is_complex(s)) return body.template operator()<Number<T, true>>();
    return body.template operator()<Number<T, false>>();
  });
}

}  // namespace modeweave::detail
