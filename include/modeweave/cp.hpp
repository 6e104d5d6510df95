#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

#include "modeweave/cp_model.hpp"

namespace modeweave {

struct CpOptions {
  /// One shape[m] by rank matrix a mode, or none for a random start. A zero column starts random.
  std::vector<MatrixView<double>> init = {};
  /// A random start depends on the seed, mode, row and column alone.
  std::uint64_t seed = 0;
  std::size_t max_iters = 100;
  /// Stop once iterations change the fit by less than this, times 4 fit (1 - fit). Zero runs all of
  /// max_iters, by the textbook method: one start, and no extrapolation.
  double tol = 1e-5;
  /// The order of updates in an iteration. Empty: shortest mode first.
  std::vector<std::size_t> mode_order = {};
  /// Called on the caller's thread after each iteration, counted from 1.
  std::function<void(std::size_t iteration, double fit)> progress = {};
  /// Called on the caller's thread before each mode's update. Throw from it to abandon the fit.
  std::function<void()> check_interrupt = {};

  /// Poisson is for counts, Bernoulli for zeros and ones, and gamma for values above zero. Their
  /// factors are never negative, and `tol`, `progress` and the history go by the log-likelihood.
  /// Bernoulli's factors give the odds of a one. Huber's loss is for data with outliers. Those
  /// three go by that loss, not by squares. With Missing::zero it visits every cell.
  Loss loss = Loss::gaussian;
  bool nonnegative = false;
  Missing missing = Missing::zero;
  /// A fit minimises loss + reg |A|^2 / 2 + l1 sum |A|, where the Gaussian loss is |X - M|^2 / 2,
  /// over all factors A with the weights spread among them. With Missing::unknown and no `reg`, the
  /// penalty is learnt. Poisson and Bernoulli fits take penalties only with Missing::unknown.
  std::optional<double> reg = {};
  double l1 = 0;
  /// Modes that keep their factor in `init`.
  std::vector<std::size_t> frozen = {};
  /// With Missing::unknown, the fraction of cells held out, to check the fit and to stop it.
  double validation = 0.1;
  /// A file to save progress in. With `resume`, the fit continues from that file if it exists.
  std::filesystem::path checkpoint = {};
  bool resume = false;
  /// The error past which Huber's loss grows in a straight line. Unset: it follows the noise.
  std::optional<double> huber_delta = {};
  /// How many starts to try, of which the best is kept. Only the first goes by `init` or
  /// `svd_start`. Unset: up to 8 if the problem is small, the start is random and tol is not zero.
  std::optional<std::size_t> starts = {};
  /// Start from the leading singular vectors of each unfolding.
  bool svd_start = false;
  /// At most one for each mode.
  std::vector<Constraint> constraints = {};
  /// The weight of a smooth column's squared second differences, against its squared change.
  /// Unset: each column gets the one that makes its data most likely.
  std::optional<double> smoothness = {};
  /// Unset: components for a dense array or a mostly known tensor, and otherwise prediction.
  std::optional<Goal> goal = {};
  /// With gaps and a given penalty, a fit of components takes short steps at first.
  bool anneals = true;
};

/// Fits a CP model, one mode at a time. It computes in T, which is float or double. x has order 2
/// or more and a nonzero value; rank is 1 to 4096.
template <class T = double>
CpModel<T> cp(const SparseTensor& x, std::size_t rank, const CpOptions& options = {},
              const Resources& resources = {});

/// The same for a dense tensor, whose cells must be finite or, with Missing::unknown, NaN.
template <class T>
CpModel<T> cp(const DenseView<T>& x, std::size_t rank, const CpOptions& options = {},
              const Resources& resources = {});

}  // namespace modeweave
