// A CP model, and its values. cp.hpp fits one.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "modeweave/model_kinds.hpp"
#include "modeweave/resources.hpp"
#include "modeweave/sparse_tensor.hpp"

namespace modeweave {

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
  /// The columns are orthogonal to each other. It goes with no other constraint on this mode.
  bool orthogonal = false;
};

/// A fit that divided each value by a scale for each of its labels.
struct NoiseScales {
  /// Mode by mode. It is empty if there were none, and a label past the end has a scale of 1.
  std::vector<std::vector<double>> by_label = {};
  /// Of the divided values: their root mean square, their noise as in DataModel, and the fraction
  /// of their squares that the model left.
  double size = 1;
  double noise = 1;
  double unexplained = 0;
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
  std::optional<double> smoothness = {};
  NoiseScales scales = {};
  /// With a learnt gamma prior, each column's shape times the dispersion, mode by mode.
  std::vector<double> prior_strengths = {};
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
  /// Largest first, unless modes were frozen. With unknown cells, that goes by the known ones.
  std::vector<T> weights;
  /// One shape[m] by rank matrix a mode, with columns of unit norm or, on the simplex, of sum 1.
  std::vector<Matrix<T>> factors;
  /// 1 - |X - M| / |X|, in the Frobenius norm. With Missing::unknown, over the stored cells.
  double fit = 0;
  std::size_t iterations = 0;
  StopReason stop_reason = StopReason::max_iters;
  /// The fit or log-likelihood after each iteration of the start that won. The last is this
  /// model's.
  std::vector<double> history;
  /// On the simulated FPGA, the mean of an MTTKRP's cycles over the nonzeros. Otherwise zero.
  double cycles_per_nonzero = 0;
  DataModel data;
  /// The sum over the cells of x log m - m for Poisson, x log m - log(1 + m) for Bernoulli, and
  /// -x / m - log m for gamma.
  double log_likelihood = 0;
  /// Of components that died or cancel, and of running out of iterations.
  std::vector<std::string> warnings = {};
  Settings settings = {};
  /// Of a fit with unknown cells, unless it held none out.
  std::optional<Validation> validation = {};

  [[nodiscard]] CpView<T> view() const {
    CpView<T> result{weights, {}, data};
    for (const Matrix<T>& factor : factors) result.factors.push_back(factor.view());
    return result;
  }
};

/// The model's value at each row of `coords`. For Bernoulli, that is the probability of a one.
template <class T>
std::vector<T> predict(const CpView<T>& model, const Coordinates& coords,
                       const Resources& resources = {});

/// The same at every cell, with the last mode fastest.
template <class T>
std::vector<T> to_dense(const CpView<T>& model, const Resources& resources = {});

}  // namespace modeweave
