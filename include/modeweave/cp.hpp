#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "modeweave/resources.hpp"
#include "modeweave/sparse_tensor.hpp"

namespace modeweave {

/// `validation`: the error on held-out entries stopped falling.
enum class StopReason { converged, max_iters, validation };

enum class Loss { gaussian, poisson, huber, bernoulli, gamma };

/// What a cell that is not stored stands for.
enum class Missing { zero, unknown };

/// What each column of one mode's factor must be like.
struct Constraint {
  std::size_t mode = 0;
  bool nonnegative = false;
  /// It rises to one peak, and then falls.
  bool unimodal = false;
  /// It is never negative, and sums to 1 in place of having unit norm.
  bool simplex = false;
  /// Its second differences are penalised, by CpOptions::smoothness.
  bool smooth = false;
  /// An L1 penalty, with the other modes at unit norm. Zero sets it to two standard errors.
  std::optional<double> l1 = {};
  /// Where each index lies on its axis, for `unimodal` and `smooth`. Empty means 0, 1, 2 and so on.
  std::vector<double> positions = {};
  /// Unless it is zero, smoothness wraps round after this distance.
  double period = 0;
};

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
  /// With Missing::unknown, the share of entries held out until it is known when to stop.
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
};

/// How a model was fitted, which scoring and projecting follow too.
struct DataModel {
  Loss loss = Loss::gaussian;
  bool nonnegative = false;
  Missing missing = Missing::zero;
  /// |X - M| over the root of the number of stored cells. A robust loss leaves outliers out of it.
  /// For the gamma loss, it is the noise's share of a value.
  double noise = 1;
  /// As in CpOptions, but huber_delta is the one that the fit ended with.
  std::optional<double> reg = {};
  double l1 = 0;
  std::optional<double> huber_delta = {};
  /// With penalties, the norm that each column had when the weights were spread, mode by mode.
  std::vector<double> column_norms = {};
  std::vector<Constraint> constraints = {};
};

/// A sum of rank-one tensors in the caller's memory.
template <class T>
struct CpView {
  std::span<const T> weights;
  std::vector<MatrixView<T>> factors;
  DataModel data = {};
};

template <class T>
struct CpModel {
  /// Largest first, unless modes were frozen.
  std::vector<T> weights;
  /// One shape[m] by rank matrix a mode, with columns of unit norm or, on the simplex, of sum 1.
  std::vector<Matrix<T>> factors;
  /// 1 - |X - M| / |X|, in the Frobenius norm. With Missing::unknown, over the stored cells.
  double fit = 0;
  std::size_t iterations = 0;
  StopReason stop_reason = StopReason::max_iters;
  /// The fit after each iteration.
  std::vector<double> history;
  /// On the simulated FPGA, the mean of an MTTKRP's cycles over the nonzeros. Otherwise zero.
  double cycles_per_nonzero = 0;
  DataModel data;
  /// The sum over the cells of x log m - m for Poisson, x log m - log(1 + m) for Bernoulli, and
  /// -x / m - log m for gamma.
  double log_likelihood = 0;
  /// Of components that died or cancel, and of running out of iterations.
  std::vector<std::string> warnings = {};

  [[nodiscard]] CpView<T> view() const {
    CpView<T> result{weights, {}, data};
    for (const Matrix<T>& factor : factors) result.factors.push_back(factor.view());
    return result;
  }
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

/// The model's value at each row of `coords`. For Bernoulli, that is the probability of a one.
template <class T>
std::vector<T> predict(const CpView<T>& model, const Coordinates& coords,
                       const Resources& resources = {});

/// The same at every cell, with the last mode fastest.
template <class T>
std::vector<T> to_dense(const CpView<T>& model, const Resources& resources = {});

}  // namespace modeweave
