// Projection, scores and the choice of a rank, for CP models. They compute in float64, on the CPU.
#pragma once

#include "modeweave/cp.hpp"

namespace modeweave {

/// Rows for `mode` that fit x with the other modes frozen, on the scale of the model's own rows.
/// x has the model's shape in every other mode. The model's loss, constraints and penalties hold.
Matrix<double> project(const CpView<double>& model, const SparseTensor& x, std::size_t mode,
                       const Resources& resources = {});

/// For each slice along `mode`, |X - M| over its cells, or over its stored ones if the model's
/// missing cells are unknown.
std::vector<double> slice_errors(const CpView<double>& model, const SparseTensor& x,
                                 std::size_t mode, const Resources& resources = {});

struct StrangeCell {
  std::vector<Index> coords;
  double observed = 0;
  double expected = 0;
  double surprise = 0;
};

/// The `count` stored cells of greatest surprise, strangest first.
std::vector<StrangeCell> strangest(const CpView<double>& model, const SparseTensor& x,
                                   std::size_t count, const Resources& resources = {});

/// The same three for a dense tensor, in which NaN marks an unknown cell. T is float or double.
template <class T>
Matrix<double> project(const CpView<double>& model, const DenseView<T>& x, std::size_t mode,
                       const Resources& resources = {});
template <class T>
std::vector<double> slice_errors(const CpView<double>& model, const DenseView<T>& x,
                                 std::size_t mode, const Resources& resources = {});
template <class T>
std::vector<StrangeCell> strangest(const CpView<double>& model, const DenseView<T>& x,
                                   std::size_t count, const Resources& resources = {});

struct Match {
  /// The mean, over the pairs of components, of the product of their columns' absolute cosines.
  double score = 0;
  /// For each of a's components, b's that goes with it, or -1 if b has too few.
  std::vector<std::int64_t> order;
  /// For each of a's components and each mode, the absolute cosine with its partner, or else zero.
  Matrix<double> congruence;
};

/// Pairs the components of two models of one shape, for the greatest factor match score.
Match match(const CpView<double>& a, const CpView<double>& b);

struct RankEvidence {
  std::size_t rank = 0;
  /// Of the seed that fitted best, on the part that it saw.
  double fit = 0;
  /// |X - M| / |X| on held-out cells or, for a likelihood, their deviance per event, or per cell
  /// if cells are held out. A robust loss sums magnitudes, not squares.
  double held_out_error = 0;
  /// The mean factor match score between the best seed and each other one. 1 is full agreement.
  double agreement = 0;
  /// 100 if the best Tucker core for the factors is diagonal. NaN if that core is too large.
  double core_consistency = 0;
};

struct RankChoice {
  /// One of the two below, by the options' goal.
  std::size_t best = 0;
  /// By rising rank.
  std::vector<RankEvidence> evidence;
  /// Why, in a sentence or two.
  std::string reason = {};
  /// The highest rank whose components recur in halves of the data, or zero. If the goal is
  /// prediction, it is only the highest, up to that one, whose starts agree.
  std::size_t for_components = 0;
  /// The least rank whose held-out error is close to the lowest.
  std::size_t for_prediction = 0;
};

/// Fits each rank from `seeds` starts to part of x, and tests the best on the rest. `options` has
/// no init, frozen modes or checkpoint. Its `progress` gets the ranks done and the last error.
RankChoice choose_rank(const SparseTensor& x, std::vector<std::size_t> ranks, std::size_t seeds = 3,
                       const CpOptions& options = {}, const Resources& resources = {},
                       DType precision = DType::float64);
/// The same for a dense tensor. Where it pays, all the fits share one compression of it.
template <class T>
RankChoice choose_rank(const DenseView<T>& x, std::vector<std::size_t> ranks, std::size_t seeds = 3,
                       const CpOptions& options = {}, const Resources& resources = {},
                       DType precision = DType::float64);

}  // namespace modeweave
