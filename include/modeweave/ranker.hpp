// Ranks the labels of one mode, given those of the others. A cell's score is the real part of the
// product of its labels' complex vectors, with the target's conjugated, plus a neighbourhood term.
#pragma once

#include <array>
#include <span>

#include "modeweave/exclusions.hpp"
#include "modeweave/family.hpp"
#include "modeweave/sparse_tensor.hpp"

namespace modeweave {

struct RankerOptions {
  std::size_t target = 0;
  /// A mode that names the same things as the target, with the same dimension.
  std::optional<std::size_t> same = {};
  /// The complex numbers of a vector. By default, it goes by the number of labels.
  std::optional<std::size_t> rank = {};
  /// On the cubes of their magnitudes. By default, held-out rows choose it.
  std::optional<double> penalty = {};
  /// The labels that a row is set against. If the target has no more, the softmax is the full one.
  std::size_t negatives = 480;
  std::uint64_t seed = 0;
  /// An iteration is one or more passes over the rows.
  std::size_t max_iters = 100;
  /// It gets the held-out rows' mean reciprocal rank.
  std::function<void(std::size_t iteration, double mrr)> progress = {};
};

/// Views of a model's arrays. A vector has its real parts and then its imaginary ones.
struct RankerView {
  std::size_t target = 0;
  /// The mode that has most labels beside the target's, or the one that names the same things.
  std::size_t main = 0;
  bool is_same = false;
  /// A vector for each index of each mode, and a last one for an unknown label. If two modes are
  /// the same, they have one table, and each other mode's has as many rows again, for the reverse
  /// direction. With no other mode, one more table has just the two directions.
  std::vector<MatrixView<float>> vectors;
  /// For the main mode and the target, with as many rows. Their product is the neighbourhood term.
  MatrixView<float> main_neighbours;
  MatrixView<float> target_neighbours;
  /// The rows that have each label as their target, and a second column for the reverse direction.
  MatrixView<float> popularity;
  /// Those of the vectors' score, the neighbourhood term and the log of popularity; the penalty.
  std::span<const double> weights;
};

/// Its fit and history are the held-out mean reciprocal rank. Its validation has 1 less that, and
/// the same for popularity.
struct RankerModel : FitRecord {
  std::size_t target = 0;
  std::size_t main = 0;
  bool is_same = false;
  /// If two modes are the same, the main one's is empty.
  std::vector<Matrix<float>> vectors;
  Matrix<float> main_neighbours;
  Matrix<float> target_neighbours;
  Matrix<float> popularity;
  std::vector<double> weights;

  [[nodiscard]] RankerView view() const;
};

/// Each cell above zero is a row. A larger value gives it more weight, by its logarithm.
RankerModel ranker(const SparseTensor& x, const RankerOptions& options,
                   const Resources& resources = {});

/// Each cell's score as an answer along `mode`. An index outside its mode is an unknown label.
std::vector<double> predict(const RankerView& model, std::size_t mode,
                            MatrixView<std::int64_t> cells);

/// The vector, and then the neighbourhood, of each of `count` new labels of a mode that is given.
/// The cells number those labels from 0. The rest of the model stays as it is.
Matrix<float> project(const RankerView& model, std::size_t mode, MatrixView<std::int64_t> cells,
                      std::size_t count);

struct RankingQuality {
  /// The mean of 1 over each answer's rank, among the labels that are not excluded or answers too.
  double mrr = 0;
  /// The share of a query's answers that are among its best, averaged over the queries.
  double recall = 0;
};

/// One mode's labels, laid out to be scored quickly. It stays good for a
/// model that has gained rows in other modes.
class RankedLabels {
 public:
  /// The mode is the target, or the one that names the same things.
  RankedLabels(const RankerView& model, std::size_t mode);

  [[nodiscard]] TopIndices top(const RankerView& model, const Exclusions& excluded,
                               MatrixView<std::int64_t> queries, std::size_t count,
                               const Resources& resources = {}) const;
  /// The model's and then popularity's, on these cells. `count` is the length of the list.
  [[nodiscard]] std::array<RankingQuality, 2> evaluate(const RankerView& model,
                                                       const Exclusions& excluded,
                                                       MatrixView<std::int64_t> cells,
                                                       std::size_t count,
                                                       const Resources& resources = {}) const;

 private:
  // Each score is at most this, by the rounded rows.
  void bound_scores(const float* query, std::size_t first, std::span<float> bounds) const;

  std::size_t mode_;
  Matrix<float> rows_;
  // The same over each column's spread, in a quarter of the bytes, for one query to skim.
  std::vector<float> spreads_;
  Matrix<std::int8_t> codes_;
  std::vector<float> steps_;   // Of each row's codes.
  std::vector<float> errors_;  // The length of what they lack.
};

}  // namespace modeweave
