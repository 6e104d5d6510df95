// The tubal algebra: transform each tube, treat the frontal slices as separate matrices, and
// transform back. Operands share one Scalar, and are finite. Real operands give real results,
// except under a complex matrix whose rows are not real or in conjugate pairs.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <variant>
#include <vector>

#include "modeweave/matrix.hpp"
#include "modeweave/tubal_tensor.hpp"

namespace modeweave::detail {
struct Transformed;
}

namespace modeweave::tubal {

/// The DCT is the orthonormal DCT-II.
enum class NamedTransform { fft, dct };
/// A matrix multiplies each tube, and must be invertible.
using Transform = std::variant<NamedTransform, MatrixView<std::complex<double>>>;

/// How CUDA runs the slices: all in each launch, or one at a time over a pool of streams.
enum class Scheme { automatic, batched, streamed };

struct Options {
  Transform transform = NamedTransform::fft;
  Resources resources = {};
  Scheme scheme = Scheme::automatic;
};

/// A tensor kept in the transform domain, on the device that made it, so that a chain of
/// operations transforms only at its ends. It is immutable, and copies share their slices.
class Spectrum {
 public:
  explicit Spectrum(const View& a, const Options& options = {});

  [[nodiscard]] Extents shape() const;
  /// Of to_tensor().
  [[nodiscard]] Scalar scalar() const;
  [[nodiscard]] Tensor to_tensor() const;

 private:
  friend struct detail::Transformed;
  explicit Spectrum(std::shared_ptr<const detail::Transformed> state) : state_(std::move(state)) {}
  std::shared_ptr<const detail::Transformed> state_;
};

struct SvdOptions {
  /// Keep this many singular tubes. Zero keeps min(rows, columns).
  std::size_t rank = 0;
  /// Make u and v square. Not with a rank.
  bool full = false;
  /// Never use the randomised method, which serves ranks up to min(rows, columns) / 3 - 10.
  bool exact = false;
  std::uint64_t seed = 0;
};

/// a = u * s * transpose(v), where s has diagonal slices.
template <class Part>
struct Svd {
  Part u, s, v;
};

/// a = q * r, where q has orthonormal columns and r has upper triangular slices.
template <class Part>
struct Qr {
  Part q, r;
};

/// Each tube's whole transform, and the way back. The FFT's results are complex.
Tensor fft(const View& a, const Options& options = {});
Tensor ifft(const View& a_hat, const Options& options = {});

/// The n x n x length tensor that products leave unchanged.
Tensor eye(std::size_t n, std::size_t length, Scalar scalar = Scalar::float64,
           const Transform& transform = NamedTransform::fft);

Tensor product(const View& a, const View& b, const Options& options = {});
Spectrum product(const Spectrum& a, const Spectrum& b);

/// The conjugate transpose of each transformed slice.
Tensor transpose(const View& a, const Options& options = {});
Spectrum transpose(const Spectrum& a);

Svd<Tensor> svd(const View& a, const SvdOptions& svd_options = {}, const Options& options = {});
Svd<Spectrum> svd(const Spectrum& a, const SvdOptions& svd_options = {});

/// q has min(rows, columns) columns, or is square if `full`.
Qr<Tensor> qr(const View& a, bool full = false, const Options& options = {});
Qr<Spectrum> qr(const Spectrum& a, bool full = false);

/// Splits a tensor of one column into q of unit length and a tube r with no negative spectrum.
Qr<Tensor> normalize(const View& a, const Options& options = {});
Qr<Spectrum> normalize(const Spectrum& a);

/// Refuses a tensor that is singular to working precision.
Tensor inv(const View& a, const Options& options = {});
Spectrum inv(const Spectrum& a);

/// Slice by slice, the least-squares solution of a * x = b that has the smallest norm.
Tensor solve(const View& a, const View& b, const Options& options = {});
Spectrum solve(const Spectrum& a, const Spectrum& b);

/// The most singular values above `tol` in any transformed slice. The default is rounding error.
std::size_t rank(const View& a, std::optional<double> tol = {}, const Options& options = {});
std::size_t rank(const Spectrum& a, std::optional<double> tol = {});

/// The largest singular value of any transformed slice.
double spectral_norm(const View& a, const Options& options = {});
double spectral_norm(const Spectrum& a);

// The rest need a transform M with M^H M = l I. The FFT has l = length, and the DCT l = 1.

/// The sum of all the transformed slices' singular values, over l.
double nuclear_norm(const View& a, const Options& options = {});
double nuclear_norm(const Spectrum& a);

struct CompressOptions {
  /// Give one: the tubal rank, or the relative error that the smallest rank must meet.
  std::size_t rank = 0;
  std::optional<double> error = {};
  /// As in SvdOptions.
  bool exact = false;
  std::uint64_t seed = 0;
};

struct Compressed {
  Svd<Tensor> factors;
  /// |a - u * s * transpose(v)| / |a|, in the Frobenius norm.
  double error = 0;
};

Compressed compress(const View& a, const CompressOptions& target, const Options& options = {});

struct RecoveryOptions {
  std::size_t max_iters = 500;
  /// Stop at this residual. The default is 1e-7, or 1e-6 in single precision.
  std::optional<double> tol = {};
  /// Robust PCA's weight on the sparse part. The default is 1 / sqrt(max(rows, columns) l p),
  /// where p is the share of cells that are known.
  std::optional<double> sparsity = {};
  /// Called on the caller's thread after each iteration. Throw from it to abandon the work.
  std::function<void(std::size_t iteration, double residual)> progress = {};
  /// Lower `sparsity` as far as the outliers clump, as moving things in a video do.
  bool adapt_sparsity = false;
  /// For order 4, a tube is a matrix with this many columns. The FFT and the DCT then run along
  /// both of its axes, which hold up to 4096 cells together.
  std::size_t channels = 1;
};

/// The indices of the slices with no known cell, along rows, columns, tubes and channels.
using EmptySlices = std::array<std::vector<std::size_t>, 4>;

struct Recovery {
  /// For completion, the observed cells are the input's.
  Tensor low_rank;
  /// Robust PCA only.
  Tensor sparse;
  bool converged = false;
  std::size_t iterations = 0;
  /// The larger of the constraint's violation and the last step, relative to the low-rank part.
  double residual = 0;
  std::size_t rank = 0;
  /// The weight that robust PCA used.
  double sparsity = 0;
  /// Their low-rank part comes from the slices beside them, and may be far off.
  EmptySlices empty_slices = {};
};

/// Fills the cells that hold NaN so as to minimise the nuclear norm.
Recovery complete(const View& a, const RecoveryOptions& recovery = {}, const Options& options = {});

/// Splits a into a part of low tubal rank and a sparse part, which is zero where a holds NaN.
Recovery robust_pca(const View& a, const RecoveryOptions& recovery = {},
                    const Options& options = {});

/// A learnt transform is the principal axes of the tubes, of up to 1024 cells.
enum class TubeBasis { fft, dct, learnt };

struct TubeOptions {
  /// Where the tubes run: one axis for order 3, and two for order 4. Empty: try all.
  std::vector<std::size_t> axes = {};
  /// Unset: try all.
  std::optional<TubeBasis> basis = {};
  std::uint64_t seed = 0;
};

struct TubeChoice {
  std::vector<std::size_t> axes;
  TubeBasis basis = TubeBasis::fft;
  /// The matrix, for TubeBasis::learnt.
  Matrix<std::complex<double>> learnt = {};
  /// On the hidden cells. NaN if nothing was tested.
  double rmse = std::numeric_limits<double>::quiet_NaN();
};

/// Hides some known cells of an array of order 3 or 4, and finds the tubes under which `complete`
/// restores them best.
TubeChoice choose_tubes(const DenseView<double>& x, const TubeOptions& options = {},
                        const Resources& resources = {});

}  // namespace modeweave::tubal
