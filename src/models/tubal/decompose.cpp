#include "models/tubal/decompose.hpp"

#include <algorithm>
#include <random>

#include "core/errors.hpp"

namespace modeweave::detail {
namespace {

// The randomised method of Halko, Martinsson and Tropp. With these settings, its error on a flat
// spectrum is within 1% of the best.
constexpr std::size_t kOversampling = 10;
constexpr int kPowerIterations = 3;

SliceSvd randomized_svd(TubalBackend& backend, const Slices& a, std::size_t width,
                        std::uint64_t seed) {
  // A real start keeps the real slices' vectors real.
  Matrix<double> start(a.cols, width);
  std::mt19937_64 random(seed);
  std::generate_n(start.data(), a.cols * width,
                  [&] { return static_cast<double>(random() >> 11) * 0x1p-52 - 1; });
  Slices guess = backend.repeat(a.layout, start);
  for (int pass = 0; pass < kPowerIterations; ++pass) {
    const Slices range = backend.qr(backend.multiply(a, guess, Adjoint::neither), false).q;
    guess = backend.qr(backend.multiply(a, range, Adjoint::left), false).q;
  }
  return svd_in_subspace(backend, a, guess);
}

// The norm of a whole spectrum, from those of the kept slices.
double combined(const std::vector<double>& norms, const Basis& basis) {
  double total = 0;
  for (std::size_t k = 0; k < norms.size(); ++k) {
    total = std::hypot(total, norms[k] * std::sqrt(basis.multiplicity(k)));
  }
  return total;
}

// Item r is the norm of all that rank r leaves out.
std::vector<double> tail_norms(const Matrix<double>& values, const Basis& basis) {
  std::vector<double> tails(values.cols() + 1);
  std::vector<double> column(values.rows());
  for (std::size_t r = values.cols(); r-- > 0;) {
    for (std::size_t k = 0; k < values.rows(); ++k) column[k] = values(k, r);
    tails[r] = std::hypot(tails[r + 1], combined(column, basis));
  }
  return tails;
}

}  // namespace

void check_svd_options(const Extents& shape, const tubal::SvdOptions& options) {
  if (options.rank > std::min(shape[0], shape[1])) {
    refuse("rank is ", options.rank, ", but slices of ", shape[0], " x ", shape[1],
           " allow at most ", std::min(shape[0], shape[1]));
  }
  if (options.full && options.rank != 0) refuse("a full t-SVD takes no rank");
}

SliceSvd slice_svd(TubalBackend& backend, const Slices& a, const tubal::SvdOptions& options) {
  if (options.rank == 0) return backend.svd(a, options.full ? Vectors::full : Vectors::reduced);
  const std::size_t width = options.rank + kOversampling;
  const bool randomized = !options.exact && 3 * width <= std::min(a.rows, a.cols);
  return truncated(backend,
                   randomized ? randomized_svd(backend, a, width, options.seed)
                              : backend.svd(a, Vectors::reduced),
                   options.rank);
}

SliceSvd svd_in_subspace(TubalBackend& backend, const Slices& a, const Slices& guess) {
  const Slices range = backend.qr(backend.multiply(a, guess, Adjoint::neither), false).q;
  SliceSvd small = backend.svd(backend.multiply(a, range, Adjoint::left), Vectors::reduced);
  return {backend.multiply(range, small.v, Adjoint::neither), std::move(small.values), small.u};
}

Slices leading_columns(TubalBackend& backend, const Slices& a, std::size_t count) {
  return count == a.cols ? a : backend.scale_columns(a, Matrix<double>(a.layout.count, count, 1));
}

Matrix<double> leading_columns(const Matrix<double>& values, std::size_t count) {
  Matrix<double> kept(values.rows(), count);
  for (std::size_t k = 0; k < values.rows(); ++k) std::copy_n(&values(k, 0), count, &kept(k, 0));
  return kept;
}

SliceSvd truncated(TubalBackend& backend, const SliceSvd& svd, std::size_t rank) {
  return {leading_columns(backend, svd.u, rank), leading_columns(svd.values, rank),
          leading_columns(backend, svd.v, rank)};
}

Slices recombine(TubalBackend& backend, const Slices& u, const Matrix<double>& weights,
                 const Slices& v) {
  return backend.multiply(backend.scale_columns(u, weights),
                          leading_columns(backend, v, weights.cols()), Adjoint::right);
}

double largest_value(const Matrix<double>& values) {
  return *std::max_element(values.data(), values.data() + values.rows() * values.cols());
}

std::size_t count_above(const Matrix<double>& values, double threshold) {
  std::size_t count = 0;
  for (std::size_t k = 0; k < values.rows(); ++k) {
    while (count < values.cols() && values(k, count) > threshold) ++count;
  }
  return count;
}

double noise_level(const Slices& a, const Basis& basis, const Matrix<double>& values) {
  const auto growth = static_cast<double>(std::max(a.rows, a.cols) + 8);
  return largest_value(values) * (epsilon_of(basis.tubes) * growth * basis.condition);
}

double nuclear_norm_of(const Matrix<double>& values, const Basis& basis) {
  double sum = 0;
  for (std::size_t k = 0; k < values.rows(); ++k) {
    const double weight = basis.multiplicity(k) / basis.gain;
    for (std::size_t r = 0; r < values.cols(); ++r) sum += weight * values(k, r);
  }
  return sum;
}

void check_compress_options(const Extents& shape, const tubal::CompressOptions& target) {
  if ((target.rank != 0) == target.error.has_value()) refuse("give either a rank or an error");
  if (target.error && !(*target.error >= 0 && *target.error < 1)) {
    refuse("error is ", *target.error, ", but must be at least 0 and under 1");
  }
  check_svd_options(shape, {.rank = target.rank});
}

SliceCompression compress_slices(TubalBackend& backend, const Slices& a, const Basis& basis,
                                 const tubal::CompressOptions& target) {
  SliceSvd svd = slice_svd(backend, a, {target.rank, false, target.exact, target.seed});
  if (target.error) {
    const std::vector<double> tails = tail_norms(svd.values, basis);
    std::size_t rank = 1;
    while (tails[rank] > *target.error * tails[0]) ++rank;
    return {truncated(backend, svd, rank), tails[0] > 0 ? tails[rank] / tails[0] : 0};
  }
  // Subtracting the kept values' squares from the norm's would lose half of the digits.
  const Slices kept = recombine(backend, svd.u, svd.values, svd.v);
  const double whole = combined(backend.norms(a, nullptr), basis);
  return {std::move(svd), whole > 0 ? combined(backend.norms(a, &kept), basis) / whole : 0};
}

}  // namespace modeweave::detail
