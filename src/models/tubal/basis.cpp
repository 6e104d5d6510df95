#include "models/tubal/basis.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <optional>

#include "core/blas.hpp"
#include "core/errors.hpp"
#include "core/host_device.hpp"
#include "core/lapack.hpp"
#include "core/memory.hpp"

namespace modeweave::detail {
namespace {

using Complex = std::complex<double>;
using Rows = std::vector<std::size_t>;

double largest_part(const Complex* items, std::size_t count) {
  double largest = 0;
  for (std::size_t i = 0; i < count; ++i) {
    largest = std::max({largest, std::abs(items[i].real()), std::abs(items[i].imag())});
  }
  return largest;
}

Matrix<Complex> checked_copy(MatrixView<Complex> view, std::size_t length) {
  if (view.rows != length || view.cols != length) {
    refuse("the transform is ", view.rows, " x ", view.cols, ", but the tubes have length ",
           length);
  }
  require_memory(5.0 * sizeof(Complex) * static_cast<double>(length * length), "the transform");
  Matrix<Complex> matrix(length, length);
  for (std::size_t i = 0; i < length; ++i) {
    for (std::size_t j = 0; j < length; ++j) {
      matrix(i, j) = view(i, j);
      if (!std::isfinite(std::abs(view(i, j)))) refuse("the transform holds NaN or infinity");
    }
  }
  return matrix;
}

// Returns the inverse, and notes the gain and the condition.
Matrix<Complex> analyze(const Matrix<Complex>& matrix, Basis& basis) {
  const std::size_t n = matrix.rows();
  Matrix<Complex> scratch = matrix;
  Matrix<Complex> inverse(n, n);
  const SerialBlas serial_blas;
  const bool regular = lapack_invert(n, scratch.data(), inverse.data());
  const double scale = unit_scale(largest_part(matrix.data(), n * n));
  double squares = 0;
  double inverse_squares = 0;
  for (std::size_t i = 0; i < n * n; ++i) {
    squares += std::norm(matrix.data()[i] * scale);
    inverse_squares += std::norm(inverse.data()[i] / scale);
  }
  const auto size = static_cast<double>(n);
  basis.condition = std::sqrt(squares * inverse_squares) / size;
  if (!regular || !(basis.condition * size * epsilon_of(basis.tubes) < 0.1)) {
    refuse("the transform is singular to working precision");
  }
  // M^H M = l I says that the inverse is M^H / l. A matrix rounded to float32 passes.
  double mismatch = 0;
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t j = 0; j < n; ++j) {
      mismatch += std::norm(inverse(i, j) / scale * (squares / size) - conj(matrix(j, i)) * scale);
    }
  }
  if (mismatch < 1e-12 * squares) basis.gain = squares / size / scale / scale;
  return inverse;
}

bool are_conjugates(const Matrix<Complex>& matrix, std::size_t a, std::size_t b) {
  const std::size_t n = matrix.cols();
  // A DFT matrix that was computed from its angles has errors that grow with its size.
  const double slack =
      largest_part(&matrix(a, 0), n) * 16 * static_cast<double>(n) * epsilon_of(Scalar::float64);
  for (std::size_t j = 0; j < n; ++j) {
    if (std::norm((matrix(a, j) - conj(matrix(b, j))) / slack) > 1) return false;
  }
  return true;
}

// The real rows, and then one of each conjugate pair. Nothing, if a row has no conjugate.
std::optional<Rows> distinct_rows(const Matrix<Complex>& matrix, std::size_t& real_count) {
  Rows real;
  Rows paired;
  std::vector<bool> taken(matrix.rows());
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    if (taken[row]) continue;
    std::size_t twin = row;
    while (twin < matrix.rows() && !are_conjugates(matrix, row, twin)) ++twin;
    if (twin == matrix.rows()) return std::nullopt;
    taken[twin] = true;
    (twin == row ? real : paired).push_back(row);
  }
  real_count = real.size();
  real.insert(real.end(), paired.begin(), paired.end());
  return real;
}

void set_matrix(MatrixView<Complex> view, bool whole, Basis& basis) {
  const std::size_t n = basis.length;
  const Matrix<Complex> matrix = checked_copy(view, n);
  const Matrix<Complex> inverse = analyze(matrix, basis);
  std::optional<Rows> kept;
  if (!is_complex(basis.tubes)) kept = distinct_rows(matrix, basis.layout.leading_real);
  if (!kept || (whole && kept->size() < n)) {
    basis.tubes = complex_of(basis.tubes);
    basis.layout.leading_real = 0;
    kept = Rows(n);
    std::iota(kept->begin(), kept->end(), 0);
  }
  basis.kind = Basis::Kind::matrix;
  basis.layout.count = kept->size();
  basis.forward = Matrix<Complex>(kept->size(), n);
  basis.backward = Matrix<Complex>(n, kept->size());
  for (std::size_t k = 0; k < kept->size(); ++k) {
    for (std::size_t t = 0; t < n; ++t) {
      const Complex entry = matrix((*kept)[k], t);
      basis.forward(k, t) = basis.layout.is_real(k) ? Complex(entry.real()) : entry;
      basis.backward(t, k) = inverse(t, (*kept)[k]) * basis.multiplicity(k);
    }
  }
}

Basis make(const tubal::Transform& transform, std::size_t length, Scalar tubes, bool whole) {
  Basis basis;
  basis.length = length;
  basis.tubes = tubes;
  basis.layout = {real_of(tubes), length};
  if (const auto* matrix = std::get_if<MatrixView<Complex>>(&transform)) {
    set_matrix(*matrix, whole, basis);
  } else if (std::get<tubal::NamedTransform>(transform) == tubal::NamedTransform::dct) {
    basis.kind = Basis::Kind::dct;
    basis.gain = 1;
    if (!is_complex(tubes)) basis.layout.leading_real = length;
  } else {
    basis.gain = static_cast<double>(length);
    if (whole) basis.tubes = complex_of(tubes);
    if (!is_complex(basis.tubes)) basis.layout = {tubes, length / 2 + 1, 1, 1 - length % 2};
  }
  return basis;
}

Matrix<Complex> matrix_of(tubal::NamedTransform name, std::size_t length) {
  const auto size = static_cast<double>(length);
  Matrix<Complex> matrix(length, length);
  for (std::size_t k = 0; k < length; ++k) {
    for (std::size_t t = 0; t < length; ++t) {
      const auto angle = [&](std::size_t steps, std::size_t turn) {
        return 2 * std::numbers::pi * static_cast<double>(steps % turn) / static_cast<double>(turn);
      };
      matrix(k, t) =
          name == tubal::NamedTransform::fft
              ? std::polar(1.0, -angle(k * t, length))
              : std::sqrt((k == 0 ? 1 : 2) / size) * std::cos(angle(k * (2 * t + 1), 4 * length));
    }
  }
  return matrix;
}

}  // namespace

Matrix<Complex> plane_transform(tubal::NamedTransform name, std::size_t length,
                                std::size_t channels) {
  if (length > kLongestPlane) {
    refuse("the tubes' two axes hold ", length, " cells together, and the limit is ",
           kLongestPlane);
  }
  const Matrix<Complex> outer = matrix_of(name, length / channels);
  const Matrix<Complex> inner = matrix_of(name, channels);
  Matrix<Complex> plane(length, length);
  for (std::size_t k = 0; k < length; ++k) {
    for (std::size_t t = 0; t < length; ++t)
      plane(k, t) = outer(k / channels, t / channels) * inner(k % channels, t % channels);
  }
  return plane;
}

Basis make_basis(const tubal::Transform& transform, std::size_t length, Scalar tubes) {
  return make(transform, length, tubes, false);
}

Basis make_whole_basis(const tubal::Transform& transform, std::size_t length, Scalar tubes) {
  return make(transform, length, tubes, true);
}

Basis identity_like(const Basis& whole) {
  return {Basis::Kind::identity, whole.length, whole.tubes, whole.layout, {}, {}, 1};
}

bool same_transform(const Basis& a, const Basis& b) {
  const Complex* entries = a.forward.data();
  return a.kind == b.kind && a.length == b.length && a.layout == b.layout &&
         std::equal(entries, entries + a.forward.rows() * a.forward.cols(), b.forward.data());
}

void require_gain(const Basis& basis, const char* purpose) {
  if (basis.gain == 0) {
    refuse(purpose,
           " needs a transform M with M^H M = l I, such as the FFT, the DCT or a multiple ",
           "of an orthogonal matrix");
  }
}

}  // namespace modeweave::detail
