// How every family is fitted if some cells are unknown.
//
// For its components, a quick fit of most cells is checked on the rest. Unless that overfits, the
// search then converges on all of them. For prediction, each start goes by held-out cells, and the
// starts take turns with the values as they are and divided by their labels' scales. A model that
// predicts the held-out cells worse than their mean falls back towards it.
#pragma once

#include "objective/losses.hpp"
#include "solve/driver.hpp"
#include "solve/label_scales.hpp"

namespace modeweave::detail {

// Gives a model's value at each cell, before the loss turns that into a mean.
using Evaluator = std::function<void(const Batch& cells, double* values)>;

struct GapOptions {
  Loss loss;
  Goal goal;
  double validation;  // Zero holds nothing out.
  std::uint64_t seed;
  ModeOrder scalable;  // The modes whose rows may be multiplied by any positive numbers.
  bool counts_starts;  // Whether their number was asked for, so that each must go both ways.
};

// What a solver is made for.
struct Attempt {
  const Bitif& cells;
  std::size_t start;
  bool in_float32;
  bool converges;  // It is checked apart, so nothing in it need guard against overfitting.
};

class Gaps {
 public:
  using Factory = std::function<Solver&(const Attempt&)>;
  // The model becomes `kept` times itself, plus the constant.
  struct Fallback {
    double kept;
    double constant;
  };

  Gaps(const Bitif& cells, GapOptions options, Team& team, int threads);

  // `evaluator` is of the last solver that was made. That one is left with the model, which the
  // caller must then change by `multipliers` and, if it has lost, by a fallback.
  Trace drive(const Factory& make, const std::function<Evaluator()>& evaluator,
              const Search& search, const Control& control);

  [[nodiscard]] double norm() const { return std::sqrt(values_.squared_norm) / values_.scale; }
  // On all the known cells: the fit, and minus the loss.
  [[nodiscard]] std::pair<double, double> fit_of(const Evaluator& model) const;
  [[nodiscard]] Fallback fallback_for(const Evaluator& model) const;
  // Of a model that has lost, and that fell back or could not.
  [[nodiscard]] std::string warning(bool fell_back) const;

  std::optional<Validation> validation;
  NoiseScales scales;
  ByLabel multipliers;  // Of the factors' rows. It is empty if they stay as they are.
  bool has_lost = false;

 private:
  [[nodiscard]] double count(const Bitif& part) const;
  [[nodiscard]] double size_of(double error) const;
  [[nodiscard]] double rounding(const std::vector<double>& sums) const;
  [[nodiscard]] std::vector<double> judge(const Evaluator& model, const Bitif& part,
                                          const ByLabel& row_multipliers) const;
  [[nodiscard]] double unexplained(const Evaluator& model, const Bitif& part) const;
  Trace predict(const Factory& make, const std::function<Evaluator()>& evaluator, Search search,
                const Control& control);
  void conclude(const std::vector<double>& sums);
  void decide(const std::vector<double>& sums);

  const Bitif& cells_;
  GapOptions options_;
  LossFunction loss_;
  Team& team_;
  int threads_;
  ValueScale values_;
  double held_out_slope_ = 0;
  // The engines refer to these.
  SplitTensor split_;
  Bitif divided_;
  SplitTensor divided_split_;
};

}  // namespace modeweave::detail
