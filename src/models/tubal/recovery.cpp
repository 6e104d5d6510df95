#include "models/tubal/recovery.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "models/tubal/basis.hpp"
#include "models/tubal/clumping.hpp"
#include "models/tubal/empty_slices.hpp"
#include "models/tubal/shrinker.hpp"

namespace modeweave::detail {
namespace {

using Step = CellRule::Step;

// Faster growth stops short of the optimum: at 1.3, completion no longer finds the exact rank.
constexpr double kPenaltyGrowth = 1.1;
// Where the split is as good as made, unless the data is exactly of low rank.
constexpr double kRoughTol = 1e-2;

void check_options(const tubal::RecoveryOptions& options) {
  if (options.max_iters < 1) refuse("max_iters must be at least 1");
  if (options.tol && !(*options.tol >= 0)) {
    refuse("tol is ", *options.tol, ", but must be 0 or more");
  }
  if (options.sparsity && !(*options.sparsity > 0 && std::isfinite(*options.sparsity))) {
    refuse("sparsity is ", *options.sparsity, ", but must be a number above 0");
  }
}

class Admm {
 public:
  Admm(TubalBackend& backend, RecoveryTask task, const View& a, const Basis& basis)
      : backend_(backend), basis_(basis), completion_(task == RecoveryTask::completion) {
    const auto blank = [&] { return backend.allocate(basis.tubes, a.shape); };
    state_ = {backend.copy(a, basis.tubes, Mirror::none), blank(), blank(), blank()};
    const CellTotals survey = backend.sweep({Step::survey}, state_);
    if (std::isinf(survey.largest)) refuse("the tensor holds infinity");
    known_share_ = 1 - survey.missing / static_cast<double>(state_.data.size());
    if (known_share_ == 0) refuse("every cell is NaN: nothing is observed");
    scale_ = with_real_type(basis.tubes, [&]<class T>() -> double {
      return unit_scale(static_cast<T>(survey.largest));
    });
    norm_ = std::sqrt(backend.sweep({Step::start, completion_, scale_}, state_).squares);
  }

  [[nodiscard]] double known_share() const { return known_share_; }
  [[nodiscard]] const RecoveryState& state() const { return state_; }

  // The penalty doubles once the residual is under `hurry_below`.
  tubal::Recovery run(double sparsity, double hurry_below, const tubal::RecoveryOptions& options) {
    const double tol = options.tol.value_or(is_single(basis_.tubes) ? 1e-6 : 1e-7);
    const double faintest = std::min(1.0, 4 * epsilon_of(basis_.tubes) / tol);
    tubal::Recovery result;
    result.residual = 1;
    Shrinker shrinker(backend_);
    double threshold = 0;  // One over the penalty.
    double lowest_threshold = 0;
    while (!result.converged && result.iterations < options.max_iters) {
      state_.low_rank = {};
      state_.low_rank = backend_.to_tubes(
          shrinker.shrink(backend_.to_slices(state_.target, basis_), threshold), basis_);
      if (result.iterations == 0) lowest_threshold = threshold * epsilon_of(basis_.tubes);
      const double growth = result.residual < hurry_below ? 2 : kPenaltyGrowth;
      const double decay = threshold > lowest_threshold ? 1 / growth : 1;
      const CellTotals totals = backend_.sweep(
          {Step::update, completion_, 1, sparsity * threshold, decay, shrinker.gave_loss()},
          state_);
      threshold *= decay;

      // A faint low-rank part under large outliers is still wanted to `tol`, as rounding allows.
      const double size = std::clamp(std::sqrt(totals.low_rank_squares), norm_ * faintest, norm_);
      result.residual = size > 0 ? std::sqrt(std::max(totals.squares, totals.movement)) / size : 0;
      if (result.residual <= tol) {
        result.converged = shrinker.was_exact();
        shrinker.forget();
      }
      ++result.iterations;
      if (options.progress) options.progress(result.iterations, result.residual);
    }
    result.rank = shrinker.rank();
    last_cut_ = sparsity * threshold;
    return result;
  }

  void finish() { backend_.sweep({Step::finish, completion_, 1 / scale_, last_cut_}, state_); }

  // Of the outliers that a rough split finds. It leaves the state at its start.
  double outliers_clumping(double sparsity) {
    run(sparsity, HUGE_VAL, {.tol = kRoughTol});
    backend_.sweep({Step::finish, completion_, 1, last_cut_}, state_);
    // A smaller sparse part may be nothing but the rough split's own error.
    const double found =
        clumping(backend_, backend_.deliver(state_.target, Device::cpu),
                 backend_.deliver(state_.data, Device::cpu), basis_, 2 * kRoughTol * norm_);
    backend_.sweep({Step::start, completion_, 1}, state_);
    return found;
  }

 private:
  TubalBackend& backend_;
  const Basis& basis_;
  bool completion_;
  RecoveryState state_;
  double known_share_ = 1;
  double scale_ = 1;
  double norm_ = 0;
  double last_cut_ = 0;
};

}  // namespace

tubal::Recovery recover(TubalBackend& backend, RecoveryTask task, const View& a, const Basis& basis,
                        const tubal::RecoveryOptions& options) {
  // Scattered outliers measure up to about 1.2.
  constexpr double kLeastClumping = 1.5;
  const bool completion = task == RecoveryTask::completion;
  require_gain(basis, completion ? "completion" : "robust PCA");
  check_options(options);
  Admm admm(backend, task, a, basis);

  const auto side = static_cast<double>(std::max(a.shape[0], a.shape[1]));
  double sparsity =
      options.sparsity.value_or(1 / std::sqrt(side * basis.gain * admm.known_share()));
  const double clumps =
      options.adapt_sparsity && !completion ? admm.outliers_clumping(sparsity) : 1;
  const bool are_clumped = clumps > kLeastClumping;
  if (are_clumped) sparsity /= clumps;

  tubal::Recovery result = admm.run(sparsity, are_clumped ? kRoughTol : 0, options);
  admm.finish();
  Tensor low_rank = admm.state().low_rank;
  if (admm.known_share() < 1) {
    result.empty_slices =
        empty_slices(backend.deliver(admm.state().data, Device::cpu), options.channels);
  }
  if (std::ranges::any_of(result.empty_slices, [](const auto& some) { return !some.empty(); })) {
    const Tensor on_host = backend.deliver(low_rank, Device::cpu);
    interpolate_slices(on_host, options.channels, result.empty_slices,
                       basis.kind == Basis::Kind::fft);
    low_rank = backend.copy(on_host, basis.tubes, Mirror::none);
  }
  result.low_rank = backend.deliver(low_rank, a.device);
  if (!completion) {
    result.sparse = backend.deliver(admm.state().target, a.device);
    result.sparsity = sparsity;
  }
  return result;
}

}  // namespace modeweave::detail
