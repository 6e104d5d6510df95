// Questions about single cells of a CP model, and taking in new ones. All compute in float64.
#pragma once

#include <memory>

#include "modeweave/cp_model.hpp"
#include "modeweave/exclusions.hpp"

namespace modeweave {

namespace detail {
struct CellJudge;
struct JudgedMode;
struct CardCopy;
}  // namespace detail

/// For each mode, one number an index: the sum of its values or, if missing cells are unknown, how
/// many cells it has.
using Marginals = std::vector<std::vector<double>>;

Marginals marginals(const SparseTensor& x, Missing missing = Missing::zero);

/// Stand-ins for an index.
inline constexpr std::int64_t kUnseenIndex = -1;   // A label that the model has never met.
inline constexpr std::int64_t kAverageIndex = -2;  // The mean of all the mode's indices.
inline constexpr std::int64_t kEveryIndex = -3;    // Their sum.

/// One row a cell, and one column a mode.
using CellIndices = MatrixView<std::int64_t>;

struct Scores {
  std::vector<double> surprise;
  std::vector<double> expected;
  /// The mode that is most at odds with the others.
  std::vector<std::int32_t> reason;
};

/// A count of mean m has the variance m + clumping m + drift m^2. Events that come in clumps give
/// the first, and a rate that varies gives the second.
struct Overdispersion {
  double clumping = 0;
  double drift = 0;
};

/// The events that a model expects of each cell in its window.
struct WindowRates {
  std::vector<double> expected;
  /// If the modes were independent.
  std::vector<double> independent;
};

/// Windows of time, each made of the same number of ticks.
struct Windows {
  /// The model's modes of time, finest first.
  std::vector<std::size_t> modes;
  /// For each of those, how many seconds of each index the model has seen.
  std::vector<std::span<const double>> exposures;
  /// Each tick's index in each of those modes, or a negative number. One row a tick.
  MatrixView<std::int64_t> ticks;
  std::size_t ticks_per_window = 1;
  double seconds = 0;
  /// Watch::spread() has learnt it. Zeros mean Poisson's law.
  Overdispersion spread = {};
};

/// It reads the model once, so that a question's cost does not grow with the model. The model's
/// arrays must outlive it. `events` and `values` run on CUDA too, and leave the model on the card.
class Scorer {
 public:
  /// Without the data's marginals, it goes by the model's.
  /// A mode's `averages`, unless they are empty, weigh its rows for kAverageIndex.
  explicit Scorer(CpView<double> model, Marginals marginals = {}, const Marginals& averages = {});

  /// Over all cells. In a model of counts, these are each component's events.
  [[nodiscard]] std::vector<double> component_sums() const;
  /// Each row is one event, and its surprise is minus the log of its probability: 99% of the
  /// model's, and 1% of what it would be if the modes were independent.
  [[nodiscard]] Scores events(CellIndices cells, const Resources& resources = {}) const;
  /// The surprise is the error over the model's noise, or the root of the Poisson deviance. It is
  /// zero where the observed value is NaN.
  [[nodiscard]] Scores values(CellIndices cells, std::span<const double> observed,
                              const Resources& resources = {}) const;
  /// The cells' indices in the modes of time are not read.
  [[nodiscard]] WindowRates rates(CellIndices cells, std::span<const std::int64_t> window_of_cell,
                                  const Windows& windows) const;
  /// The surprise is minus the log of the chance of so many events in that window, or more. It
  /// gives no reasons.
  [[nodiscard]] Scores bursts(CellIndices cells, std::span<const std::int64_t> window_of_cell,
                              std::span<const double> counts, const Windows& windows) const;
  /// The `count` indices of `mode` that the model expects most of, for each query. It leaves out
  /// those of `excluded` cells that match the query in the `given` modes.
  [[nodiscard]] TopIndices top(std::size_t mode, CellIndices queries, std::size_t count,
                               const std::vector<std::size_t>& given = {},
                               CellIndices excluded = {}, const Resources& resources = {}) const;
  /// The same, for many calls with the same cells.
  [[nodiscard]] TopIndices top(const Exclusions& excluded, std::size_t mode, CellIndices queries,
                               std::size_t count, const Resources& resources = {}) const;

 private:
  struct ModeSummary {
    std::vector<double> sums;  // Of each column.
    std::vector<double> means;
    std::vector<double> variances;
    std::vector<double> average;
    double average_share = 0;
    std::vector<double> shares;  // Each index's, smoothed.
    double unseen_share = 0;
    double entropy = 0;
  };

  void check(CellIndices cells) const;
  // Multiplies `terms` by the index's row.
  void apply_row(std::size_t mode, std::int64_t index, double* terms) const;
  [[nodiscard]] detail::JudgedMode judged(std::size_t mode) const;
  [[nodiscard]] detail::CellJudge judge_of(CellIndices cells, const double* observed) const;
  [[nodiscard]] Scores scores_by(detail::CellJudge judge, const Resources& resources) const;

  CpView<double> model_;
  std::vector<ModeSummary> modes_;
  double events_ = 0;
  std::shared_ptr<detail::CardCopy> on_card_;
};

struct UpdateOptions {
  /// What the past is multiplied by, above 0 and at most 1.
  double forget = 1;
  /// The model's, from which the new one's is estimated.
  double fit = 1;
  /// Those of the data so far. They are needed if missing cells are unknown.
  Marginals marginals = {};
};

struct UpdatedModel {
  CpModel<double> model;
  /// Empty if the options had none.
  Marginals marginals;
};

/// A Gaussian or Poisson model of the old data and x together, where the model stands in for the
/// old data. x has the model's indices and any after them. Its values add to the old ones or, if
/// missing cells are unknown, are further observations.
UpdatedModel update(const CpView<double>& model, const SparseTensor& x,
                    const UpdateOptions& options = {}, const Resources& resources = {});

}  // namespace modeweave
