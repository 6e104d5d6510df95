#include "models/tubal/solve.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "models/tubal/decompose.hpp"

namespace modeweave::detail {
namespace {

// A bound from above on the condition number of all the slices together.
double condition_bound(TubalBackend& backend, const Slices& a, const Slices& inverse) {
  const std::vector<double> inverse_norms = backend.norms(inverse, nullptr);
  if (std::ranges::any_of(inverse_norms, [](double norm) { return std::isnan(norm); })) {
    return HUGE_VAL;
  }
  return std::ranges::max(backend.norms(a, nullptr)) * std::ranges::max(inverse_norms);
}

// An inverse, if multiplying by it loses few digits.
std::optional<Slices> safe_inverse(TubalBackend& backend, const Slices& a) {
  const double limit = std::pow(epsilon_of(a.layout.precision), -0.4);
  std::optional<Slices> inverse = backend.invert(a);
  if (inverse && condition_bound(backend, a, *inverse) < limit) return inverse;
  return std::nullopt;
}

}  // namespace

Slices invert_slices(TubalBackend& backend, const Slices& a, const Basis& basis) {
  const double noise = 8 * epsilon_of(basis.tubes) * basis.condition;
  const std::optional<Slices> inverse = backend.invert(a);
  const double bound = inverse ? condition_bound(backend, a, *inverse) : HUGE_VAL;
  if (inverse && bound * noise < 0.1) return *inverse;
  const Matrix<double> values = backend.svd(a, Vectors::none).values;
  double smallest = HUGE_VAL;
  for (std::size_t k = 0; k < values.rows(); ++k) {
    smallest = std::min(smallest, values(k, a.cols - 1));
  }
  if (inverse && std::isfinite(bound) && smallest > noise * largest_value(values)) return *inverse;
  refuse("the tensor is singular: its transformed slices have singular values from ", smallest,
         " to ", largest_value(values), "; solve() gives a least-squares answer");
}

Slices solve_slices(TubalBackend& backend, const Slices& a, const Slices& b, const Basis& basis) {
  if (a.rows == a.cols) {
    if (const auto inverse = safe_inverse(backend, a)) {
      return backend.multiply(*inverse, b, Adjoint::neither);
    }
  } else if (a.rows > a.cols) {
    const SliceQr qr = backend.qr(a, false);
    if (const auto inverse = safe_inverse(backend, qr.r)) {
      return backend.multiply(*inverse, backend.multiply(qr.q, b, Adjoint::left), Adjoint::neither);
    }
  }
  SliceSvd svd = backend.svd(a, Vectors::reduced);
  const double noise = noise_level(a, basis, svd.values);
  double* const values = svd.values.data();
  std::transform(values, values + svd.values.rows() * svd.values.cols(), values,
                 [noise](double value) { return value > noise ? 1 / value : 0; });
  return backend.multiply(backend.scale_columns(svd.v, svd.values),
                          backend.multiply(svd.u, b, Adjoint::left), Adjoint::neither);
}

}  // namespace modeweave::detail
