#include "models/tubal/recovery.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "models/tubal/basis.hpp"
#include "models/tubal/decompose.hpp"

namespace modeweave::detail {
namespace {

using Step = CellRule::Step;

// Faster growth stops short of the optimum: at 1.3, completion no longer finds the exact rank.
constexpr double kPenaltyGrowth = 1.1;

// Shrinks singular values. While few are above the threshold, it follows their subspace from one
// call to the next in place of a whole SVD.
class Shrinker {
 public:
  explicit Shrinker(TubalBackend& backend) : backend_(backend) {}

  // A threshold of zero is replaced with one just under the largest value.
  Slices shrink(const Slices& a, double& threshold) {
    SliceSvd svd;
    if (subspace_.data) svd = svd_in_subspace(backend_, a, subspace_);
    // Without spare columns under the threshold, some values above it may have been missed.
    exact_ = !subspace_.data || count_above(svd.values, threshold) + kSpare > subspace_.cols;
    if (exact_) svd = backend_.svd(a, Vectors::reduced);
    if (threshold == 0) threshold = 0.8 * largest_value(svd.values);
    rank_ = count_above(svd.values, threshold);

    const std::size_t width = std::min(svd.v.cols, rank_ + rank_ / 4 + 4 * kSpare);
    const bool pays = 2 * width <= std::min(a.rows, a.cols);
    subspace_ = pays ? leading_columns(backend_, svd.v, width) : Slices{};

    Matrix<double> kept = leading_columns(svd.values, std::max<std::size_t>(rank_, 1));
    std::transform(kept.data(), kept.data() + kept.rows() * kept.cols(), kept.data(),
                   [&](double value) { return std::max(value - threshold, 0.0); });
    return recombine(backend_, svd.u, kept, svd.v);
  }

  [[nodiscard]] std::size_t rank() const { return rank_; }
  [[nodiscard]] bool was_exact() const { return exact_; }
  void forget() { subspace_ = {}; }

 private:
  static constexpr std::size_t kSpare = 2;

  TubalBackend& backend_;
  Slices subspace_;
  std::size_t rank_ = 0;
  bool exact_ = true;
};

void check_options(const tubal::RecoveryOptions& options) {
  if (options.max_iters < 1) refuse("max_iters must be at least 1");
  if (options.tol && !(*options.tol >= 0)) {
    refuse("tol is ", *options.tol, ", but must be 0 or more");
  }
  if (options.sparsity && !(*options.sparsity > 0 && std::isfinite(*options.sparsity))) {
    refuse("sparsity is ", *options.sparsity, ", but must be a number above 0");
  }
}

void check_cells(const CellTotals& survey, RecoveryTask task, std::size_t cells) {
  if (std::isinf(survey.largest)) refuse("the tensor holds infinity");
  if (task == RecoveryTask::robust_pca && survey.missing > 0) {
    refuse("the tensor holds NaN in ", static_cast<std::size_t>(survey.missing),
           " cell(s); only completion takes NaN as a missing cell");
  }
  if (survey.missing == static_cast<double>(cells)) {
    refuse("every cell is NaN: nothing is observed");
  }
}

}  // namespace

tubal::Recovery recover(TubalBackend& backend, RecoveryTask task, const View& a, const Basis& basis,
                        const tubal::RecoveryOptions& options) {
  const bool completion = task == RecoveryTask::completion;
  require_gain(basis, completion ? "completion" : "robust PCA");
  check_options(options);
  const double tol = options.tol.value_or(is_single(basis.tubes) ? 1e-6 : 1e-7);
  const double faintest = std::min(1.0, 4 * epsilon_of(basis.tubes) / tol);
  const auto side = static_cast<double>(std::max(a.shape[0], a.shape[1]));
  const double sparsity = options.sparsity.value_or(1 / std::sqrt(side * basis.gain));

  const auto blank = [&] { return backend.allocate(basis.tubes, a.shape); };
  RecoveryState state{backend.copy(a, basis.tubes, Mirror::none), blank(), blank(), blank()};
  const CellTotals survey = backend.sweep({Step::survey}, state);
  check_cells(survey, task, state.data.size());
  const double scale = with_real_type(
      basis.tubes, [&]<class T>() -> double { return unit_scale(static_cast<T>(survey.largest)); });
  const double norm = std::sqrt(backend.sweep({Step::start, completion, scale}, state).squares);

  tubal::Recovery result;
  Shrinker shrinker(backend);
  double threshold = 0;  // One over the penalty.
  double lowest_threshold = 0;
  while (!result.converged && result.iterations < options.max_iters) {
    state.low_rank = {};
    state.low_rank =
        backend.to_tubes(shrinker.shrink(backend.to_slices(state.target, basis), threshold), basis);
    if (result.iterations == 0) lowest_threshold = threshold * epsilon_of(basis.tubes);
    const double decay = threshold > lowest_threshold ? 1 / kPenaltyGrowth : 1;
    const CellTotals totals =
        backend.sweep({Step::update, completion, 1, sparsity * threshold, decay}, state);
    threshold *= decay;

    // A faint low-rank part under large outliers is still wanted to `tol`, as rounding allows.
    const double size = std::clamp(std::sqrt(totals.low_rank_squares), norm * faintest, norm);
    result.residual = size > 0 ? std::sqrt(std::max(totals.squares, totals.movement)) / size : 0;
    if (result.residual <= tol) {
      result.converged = shrinker.was_exact();
      shrinker.forget();
    }
    ++result.iterations;
    if (options.progress) options.progress(result.iterations, result.residual);
  }
  result.rank = shrinker.rank();
  backend.sweep({Step::finish, completion, 1 / scale, sparsity * threshold}, state);
  result.low_rank = backend.deliver(state.low_rank, a.device);
  if (!completion) result.sparse = backend.deliver(state.target, a.device);
  return result;
}

}  // namespace modeweave::detail
