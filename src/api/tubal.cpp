#include "modeweave/tubal.hpp"

#include "api/tubal_call.hpp"
#include "core/errors.hpp"
#include "models/tubal/basis.hpp"
#include "models/tubal/decompose.hpp"
#include "models/tubal/identity.hpp"
#include "models/tubal/recovery.hpp"
#include "models/tubal/solve.hpp"

namespace modeweave::tubal {

using namespace detail;

namespace {

using OnTensors = TubalCall<Tensor>;
using OnSpectra = TubalCall<Spectrum>;

Extents shape_of(const View& a) { return a.shape; }
Extents shape_of(const Spectrum& a) { return a.shape(); }

double tubes(std::size_t rows, std::size_t cols) {
  return static_cast<double>(rows) * static_cast<double>(cols);
}
double tubes(const View& a) { return tubes(a.shape[0], a.shape[1]); }

// The tubes of a and of its two factors, before and after their transforms.
double factoring_tubes(const View& a, bool full) {
  const auto [rows, cols, length] = a.shape;
  const std::size_t least = std::min(rows, cols);
  return 2 * (tubes(a) + tubes(rows, full ? rows : least) + tubes(cols, full ? cols : least));
}

template <class Call>
auto only(const Call& call, Slices result) {
  return call.out(std::array{std::move(result)})[0];
}

// Refuses b unless its rows match a's size along `axis`, and its tubes match a's.
template <class Call, class Operand>
void check_operands(const char* action, const Operand& a, const Operand& b, std::size_t axis) {
  const Extents left = shape_of(a);
  const Extents right = shape_of(b);
  if (left[axis] != right[0] || left[2] != right[2]) {
    refuse("cannot ", action, " tensors of ", describe(left), " and ", describe(right),
           ": the second needs ", left[axis], " rows and tubes of length ", left[2]);
  }
  Call::check_pair(a, b);
}

void check_square(const Extents& shape) {
  if (shape[0] != shape[1]) refuse("a tensor of ", describe(shape), " is not square");
}

template <class Result>
Svd<Result> hand_over(const TubalCall<Result>& call, SliceSvd svd) {
  Slices s = call.backend().diagonal(svd.u.layout, svd.values, svd.u.cols, svd.v.cols);
  auto [u, middle, v] = call.out(std::array{std::move(svd.u), std::move(s), std::move(svd.v)});
  return {u, middle, v};
}

template <class Result>
Qr<Result> hand_over(const TubalCall<Result>& call, SliceQr qr) {
  auto [q, r] = call.out(std::array{std::move(qr.q), std::move(qr.r)});
  return {q, r};
}

SliceQr normalized(TubalBackend& backend, const Slices& a) {
  if (a.cols != 1) refuse("only a tensor of one column can be normalised, and this has ", a.cols);
  const SliceSvd svd = backend.svd(a, Vectors::reduced);
  return {backend.multiply(svd.u, svd.v, Adjoint::right),
          backend.diagonal(a.layout, svd.values, 1, 1)};
}

template <class Call, class Operand>
std::size_t rank_in(const Call& call, const Operand& a, std::optional<double> tol) {
  if (tol && !(*tol >= 0)) refuse("tol is ", *tol, ", but must be 0 or more");
  const Slices slices = call.in(a);
  const Matrix<double> values = call.backend().svd(slices, Vectors::none).values;
  return count_above(values, tol.value_or(noise_level(slices, call.basis(), values)));
}

template <class Call, class Operand>
double spectral_norm_in(const Call& call, const Operand& a) {
  return largest_value(call.backend().svd(call.in(a), Vectors::none).values);
}

template <class Call, class Operand>
double nuclear_norm_in(const Call& call, const Operand& a) {
  require_gain(call.basis(), "the nuclear norm");
  return nuclear_norm_of(call.backend().svd(call.in(a), Vectors::none).values, call.basis());
}

Tensor transform_tubes(const View& a, const Options& options, bool inverse) {
  const OnTensors call(a, options, 2 * tubes(a), OnTensors::Spectra::whole);
  TubalBackend& backend = call.backend();
  const Basis& basis = call.basis();
  if (basis.kind == Basis::Kind::fft) return call.deliver(backend.fft(a, inverse));
  const Basis identity = identity_like(basis);
  const Slices slices = backend.to_slices(a, inverse ? identity : basis);
  return call.deliver(backend.to_tubes(slices, inverse ? basis : identity));
}

Recovery run_recovery(RecoveryTask task, const View& a, const RecoveryOptions& recovery,
                      Options options) {
  if (recovery.channels == 0 || a.shape[2] % recovery.channels != 0)
    refuse("channels is ", recovery.channels, ", but must divide the tubes' length, ", a.shape[2]);
  Matrix<std::complex<double>> plane;
  if (const auto* name = std::get_if<NamedTransform>(&options.transform);
      name != nullptr && recovery.channels > 1) {
    plane = plane_transform(*name, a.shape[2], recovery.channels);
    options.transform = plane.view();
  }
  const OnTensors call(a, options, 3 * tubes(a) + factoring_tubes(a, false));
  return recover(call.backend(), task, a, call.basis(), recovery);
}

}  // namespace

Spectrum::Spectrum(const View& a, const Options& options) {
  const OnSpectra call(a, options);
  *this = only(call, call.backend().to_slices(a, call.basis()));
}

Extents Spectrum::shape() const {
  return {state_->slices.rows, state_->slices.cols, state_->setting.basis->length};
}

Scalar Spectrum::scalar() const { return state_->setting.basis->tubes; }

Tensor Spectrum::to_tensor() const {
  const OnSpectra call(*this);
  TubalBackend& backend = call.backend();
  return backend.deliver(backend.to_tubes(state_->slices, call.basis()), state_->setting.home);
}

Tensor fft(const View& a, const Options& options) { return transform_tubes(a, options, false); }

Tensor ifft(const View& a_hat, const Options& options) {
  return transform_tubes(a_hat, options, true);
}

Tensor eye(std::size_t n, std::size_t length, Scalar scalar, const Transform& transform) {
  const OnTensors call({nullptr, scalar, {n, n, length}}, {transform}, tubes(n, n));
  return identity_tensor(call.backend(), n, call.basis());
}

Tensor product(const View& a, const View& b, const Options& options) {
  check_operands<OnTensors>("multiply", a, b, 1);
  const double inputs = tubes(a) + tubes(b);
  const double output = tubes(a.shape[0], b.shape[1]);
  const OnTensors call(a, options, output + std::max(inputs, output));
  Slices c = call.in(a);
  c = call.backend().multiply(std::move(c), call.in(b), Adjoint::neither);
  return only(call, std::move(c));
}

Spectrum product(const Spectrum& a, const Spectrum& b) {
  check_operands<OnSpectra>("multiply", a, b, 1);
  const OnSpectra call(a);
  return only(call, call.backend().multiply(call.in(a), call.in(b), Adjoint::neither));
}

Tensor transpose(const View& a, const Options& options) {
  const OnTensors call(a, options, 2 * tubes(a));
  const Basis& basis = call.basis();
  if (basis.kind == Basis::Kind::matrix && basis.layout.complex_count() != 0) {
    return only(call, call.backend().adjoint(call.in(a)));
  }
  // The other transforms' adjoints only move cells, which is exact.
  View swapped = a;
  std::swap(swapped.shape[0], swapped.shape[1]);
  std::swap(swapped.strides[0], swapped.strides[1]);
  const Mirror mirror =
      basis.kind == Basis::Kind::fft ? Mirror::conjugate_and_reverse : Mirror::conjugate;
  return call.deliver(call.backend().copy(swapped, a.scalar, mirror));
}

Spectrum transpose(const Spectrum& a) {
  const OnSpectra call(a);
  return only(call, call.backend().adjoint(call.in(a)));
}

Svd<Tensor> svd(const View& a, const SvdOptions& svd_options, const Options& options) {
  check_svd_options(a.shape, svd_options);
  const bool thin = svd_options.rank != 0;
  const OnTensors call(a, options, factoring_tubes(a, svd_options.full) / (thin ? 2 : 1));
  SliceSvd factors = slice_svd(call.backend(), call.in(a), svd_options);
  return hand_over(call, std::move(factors));
}

Svd<Spectrum> svd(const Spectrum& a, const SvdOptions& svd_options) {
  check_svd_options(a.shape(), svd_options);
  const OnSpectra call(a);
  return hand_over(call, slice_svd(call.backend(), call.in(a), svd_options));
}

Qr<Tensor> qr(const View& a, bool full, const Options& options) {
  const OnTensors call(a, options, 3 * tubes(a) + (full ? 2 * tubes(a.shape[0], a.shape[0]) : 0));
  SliceQr factors = call.backend().qr(call.in(a), full);
  return hand_over(call, std::move(factors));
}

Qr<Spectrum> qr(const Spectrum& a, bool full) {
  const OnSpectra call(a);
  return hand_over(call, call.backend().qr(call.in(a), full));
}

Qr<Tensor> normalize(const View& a, const Options& options) {
  const OnTensors call(a, options, 3 * tubes(a));
  return hand_over(call, normalized(call.backend(), call.in(a)));
}

Qr<Spectrum> normalize(const Spectrum& a) {
  const OnSpectra call(a);
  return hand_over(call, normalized(call.backend(), call.in(a)));
}

Tensor inv(const View& a, const Options& options) {
  check_square(a.shape);
  const OnTensors call(a, options, 2 * tubes(a));
  Slices inverse = invert_slices(call.backend(), call.in(a), call.basis());
  return only(call, std::move(inverse));
}

Spectrum inv(const Spectrum& a) {
  check_square(a.shape());
  const OnSpectra call(a);
  return only(call, invert_slices(call.backend(), call.in(a), call.basis()));
}

Tensor solve(const View& a, const View& b, const Options& options) {
  check_operands<OnTensors>("solve with", a, b, 0);
  const OnTensors call(a, options, 3 * tubes(a) + tubes(b) + 2 * tubes(a.shape[1], b.shape[1]));
  Slices x = call.in(a);
  x = solve_slices(call.backend(), x, call.in(b), call.basis());
  return only(call, std::move(x));
}

Spectrum solve(const Spectrum& a, const Spectrum& b) {
  check_operands<OnSpectra>("solve with", a, b, 0);
  const OnSpectra call(a);
  return only(call, solve_slices(call.backend(), call.in(a), call.in(b), call.basis()));
}

std::size_t rank(const View& a, std::optional<double> tol, const Options& options) {
  return rank_in(OnTensors(a, options, tubes(a)), a, tol);
}

std::size_t rank(const Spectrum& a, std::optional<double> tol) {
  return rank_in(OnSpectra(a), a, tol);
}

double spectral_norm(const View& a, const Options& options) {
  return spectral_norm_in(OnTensors(a, options, tubes(a)), a);
}

double spectral_norm(const Spectrum& a) { return spectral_norm_in(OnSpectra(a), a); }

double nuclear_norm(const View& a, const Options& options) {
  return nuclear_norm_in(OnTensors(a, options, tubes(a)), a);
}

double nuclear_norm(const Spectrum& a) { return nuclear_norm_in(OnSpectra(a), a); }

Compressed compress(const View& a, const CompressOptions& target, const Options& options) {
  check_compress_options(a.shape, target);
  const OnTensors call(a, options, factoring_tubes(a, false) / 2);
  require_gain(call.basis(), "compression");
  SliceCompression result = compress_slices(call.backend(), call.in(a), call.basis(), target);
  return {hand_over(call, std::move(result.svd)), result.error};
}

Recovery complete(const View& a, const RecoveryOptions& recovery, const Options& options) {
  return run_recovery(RecoveryTask::completion, a, recovery, options);
}

Recovery robust_pca(const View& a, const RecoveryOptions& recovery, const Options& options) {
  return run_recovery(RecoveryTask::robust_pca, a, recovery, options);
}

}  // namespace modeweave::tubal
