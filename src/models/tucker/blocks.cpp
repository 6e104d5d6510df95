// Block coordinate descent (Xu and Yin), for a bound or for unknown cells. It minimises the sum
// over the known cells of (x - m)^2 / 2, plus a penalty, where M = G x1 U1 x2 U2 ...
//
// Each factor and then the core takes the step that would be exact if the known cells were spread
// evenly, and a line search on the cells corrects its length. With unknown cells, each column has a
// prior that is learnt with it, as in CP.
#include <cmath>

#include "core/blas.hpp"
#include "core/converted.hpp"
#include "models/tucker/cell_tree.hpp"
#include "models/tucker/core_step.hpp"
#include "models/tucker/parts.hpp"
#include "models/tucker/standard_form.hpp"
#include "objective/column_prior.hpp"
#include "solve/gaps.hpp"
#include "solve/heuristics.hpp"
#include "solve/momentum.hpp"

namespace modeweave::detail {
namespace {

// Whole modes have the widest rows, which cost least near the root.
ModeOrder tree_order(const TuckerFit& fit) {
  ModeOrder modes = shortest_first(fit.shape);
  std::ranges::stable_partition(modes, [&](std::size_t mode) { return fit.is_whole(mode); });
  return modes;
}

class BlockDescent final : public Solver {
 public:
  BlockDescent(const TuckerEngines& engines, const TuckerFit& fit, const Bitif& cells)
      : engines_(engines),
        fit_(fit),
        cells_(cells),
        shape_(cells.shape),
        scale_(joint_scale(measure_values(cells, fit.threads), fit.team).scale),
        has_gaps_(fit.options.missing == Missing::unknown),
        nonnegative_(fit.options.nonnegative),
        tree_(tree_of(cells)),
        priors_(shape_.size()) {
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) priors_[mode].resize(fit.ranks[mode]);
    count_cells();
  }

  void train_on(const SplitTensor* split) override {
    if (std::exchange(split_, split) == split) return;
    const double before = count_;
    tree_ = tree_of(training());
    count_cells();
    squares_ *= count_ / before;
    held_out_.reset();
    if (split != nullptr) held_out_ = tree_of(split->held_out);
  }

  void start() override {
    constexpr int kFirstCoreSteps = 3;
    const TuckerView& given = fit_.options.init;
    model_.factors =
        given.factors.empty()
            ? leading_subspaces(engines_, fit_, training(), has_large_mean() ? mean_ / scale_ : 0)
            : std::vector<Matrix<double>>();
    for (const MatrixView<double>& factor : given.factors)
      model_.factors.push_back(converted<double>(factor));
    model_.core = {fit_.ranks, {given.core.begin(), given.core.end()}};
    model_.core.cells.resize(core_size());
    for (double& cell : model_.core.cells) cell *= scale_;
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      if (!fit_.is_whole(mode)) continue;
      model_.core.multiply_axis(mode, model_.factors[mode].view());
      model_.factors[mode] = identity_matrix(shape_[mode]);
    }
    if (nonnegative_) model_.drop_negative_parts(fit_);
    if (given.factors.empty() && has_large_mean()) model_.set_constant(mean_, fit_);
    normalise();
    find_residuals();
    for (int step = 0; step < kFirstCoreSteps; ++step) update_core();
    reset_priors();
  }

  void update(std::size_t mode) override {
    if (mode == fit_.free_modes[0]) extrapolate();
    Matrix<double>& factor = model_.factors[mode];
    const Matrix<double> products = model_.core.slice_products(mode, mean_grams());
    Matrix<double> negative_gradient = tree_.factor_gradient(model_.core, views(), weights(), mode);
    fit_.team.sum(numbers_of(negative_gradient));
    const Matrix<double> penalties = row_penalties(mode);
    Matrix<double> next = solve_rows(mode, products, negative_gradient, penalties);
    if (has_gaps_) search_along(mode, next, negative_gradient, penalties);
    factor = std::move(next);
  }

  Iterate end_iteration() override {
    normalise();
    update_core();
    momentum_.judge(squares_);
    // With gaps, its progress goes by the spread of the values, which a large mean would hide.
    Iterate found{.fit = 1 - std::sqrt(squares_ / (has_gaps_ ? spread_ : squared_norm_)),
                  .reported = 1 - std::sqrt(squares_ / squared_norm_)};
    if (!held_out_) return found;
    std::vector<double> errors = held_out_->evaluate(model_.core, views());
    std::ranges::transform(errors, held_out_->cells.values, errors.begin(), std::minus{});
    found.held_out = fit_.team.sum(inner(errors, errors));
    return found;
  }

  void serialize(const Archive& archive) override {
    const Archive cache = archive.cache();
    if (archive.loads()) {
      model_ = {{fit_.ranks, std::vector<double>(core_size())}, {}};
      for (std::size_t mode = 0; mode < shape_.size(); ++mode)
        model_.factors.emplace_back(shape_[mode], fit_.ranks[mode], 0);
      previous_ = cache.has("factor 0") ? model_ : TuckerParts{};
      momentum_.restart();
      reset_priors();
    }
    model_.serialize(archive);
    archive("squared error", squares_);
    archive.each("priors", priors_);
    previous_.serialize(cache);
    momentum_.serialize(cache);
  }

  // It is valid until the next iteration.
  [[nodiscard]] Evaluator evaluator() const {
    return [this](const Batch& cells, double* values) {
      evaluate(TuckerView{model_.core.cells, views()}, cells, values);
      for (double& value : std::span(values, cells.count)) value /= scale_;
    };
  }

  // Undoes the labels' scales. A core has no room for a constant beside its other cells, so a model
  // that has lost becomes that constant.
  void conclude(const Gaps& gaps) {
    for (const std::size_t mode : fit_.free_modes) {
      Matrix<double>& factor = model_.factors[mode];
      for (std::size_t i = 0; i < factor.rows(); ++i) {
        for (std::size_t r = 0; !gaps.multipliers.empty() && r < factor.cols(); ++r)
          factor(i, r) *= gaps.multipliers[mode][i];
      }
    }
    if (gaps.has_lost) {
      const auto nothing = [](const Batch& cells, double* values) {
        std::fill_n(values, cells.count, 0);
      };
      model_.set_constant(gaps.fallback_for(nothing).constant * scale_, fit_);
    }
    normalise();
  }

  TuckerModel finish(Trace trace) {
    std::vector<Matrix<double>> columns;
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      const Matrix<double>& factor = model_.factors[mode];
      Matrix<double>& own = columns.emplace_back(converted<double>(factor.view().transposed()));
      if (nonnegative_ || fit_.is_whole(mode)) continue;
      own = orthonormal_rows(std::move(own), factor.cols());
      Matrix<double> turn(factor.cols(), factor.cols());
      multiply(own.view(), factor.view(), turn.data(), turn.cols());
      model_.core.multiply_axis(mode, turn.view());
    }
    return in_standard_form(std::move(model_.core), std::move(columns), scale_, std::move(trace),
                            fit_);
  }

 private:
  [[nodiscard]] std::size_t core_size() const {
    return std::reduce(fit_.ranks.begin(), fit_.ranks.end(), std::size_t{1}, std::multiplies{});
  }

  [[nodiscard]] const Bitif& training() const { return split_ != nullptr ? split_->kept : cells_; }

  [[nodiscard]] CellTree tree_of(const Bitif& part) const {
    CellTree tree(part, tree_order(fit_), fit_.threads);
    for (double& value : tree.cells.values) value *= scale_;
    return tree;
  }

  void count_cells() {
    const std::vector<double>& values = tree_.cells.values;
    count_ = has_gaps_ ? fit_.team.sum(static_cast<double>(values.size())) : cells_in(shape_);
    mean_ = fit_.team.sum(std::reduce(values.begin(), values.end())) / count_;
    squared_norm_ = fit_.team.sum(inner(values, values));
    spread_ = 0;
    for (const double value : values) spread_ += (value - mean_) * (value - mean_);
    spread_ = std::max(fit_.team.sum(spread_), 1e-26 * squared_norm_);
    slice_counts_.clear();
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      std::vector<double>& counts =
          slice_counts_.emplace_back(shape_[mode], has_gaps_ ? 0 : count_ / shape_[mode]);
      if (!has_gaps_) continue;
      for (const Index index : tree_.cells.indices[mode]) ++counts[index];
      fit_.team.sum(counts);
    }
  }

  [[nodiscard]] bool has_large_mean() const {
    return has_gaps_ && fit_.options.tol > 0 && is_large_mean(mean_, std::sqrt(spread_ / count_));
  }

  // The core takes the columns' norms.
  void normalise() {
    for (const std::size_t mode : fit_.free_modes) {
      Matrix<double>& factor = model_.factors[mode];
      Matrix<double> norms(factor.cols(), factor.cols(), 0);
      for (std::size_t r = 0; r < factor.cols(); ++r) {
        double squares = 0;
        for (std::size_t i = 0; i < factor.rows(); ++i) squares += factor(i, r) * factor(i, r);
        const double norm = norms(r, r) = std::sqrt(squares);
        // A column that has died may come back through the core.
        for (std::size_t i = 0; i < factor.rows(); ++i)
          factor(i, r) = norm > 0 ? factor(i, r) / norm : 1 / std::sqrt(shape_[mode]);
        ColumnPrior& prior = priors_[mode][r];
        prior = norm > 0 ? ColumnPrior{prior.mean / norm, prior.variance / squares} : ColumnPrior{};
      }
      model_.core.multiply_axis(mode, norms.view());
    }
  }

  void extrapolate() {
    const TuckerParts last = std::exchange(previous_, model_);
    if (!last.factors.empty() && fit_.options.tol > 0 && is_on("extrapolation")) {
      const auto carry_on = [&](std::span<double> now, const double* before) {
        for (double& number : now) {
          number += momentum_.step() * (number - *before++);
          if (nonnegative_) number = std::max(number, 0.0);
        }
      };
      carry_on(model_.core.cells, last.core.cells.data());
      for (const std::size_t mode : fit_.free_modes)
        carry_on(numbers_of(model_.factors[mode]), last.factors[mode].data());
    }
    find_residuals();
  }

  [[nodiscard]] CellTree::Factors views() const {
    CellTree::Factors all;
    for (const Matrix<double>& factor : model_.factors) all.push_back(factor.view());
    return all;
  }
  // With no gaps, the model's own part of a gradient comes from the Gram matrices.
  [[nodiscard]] std::span<const double> weights() const {
    return has_gaps_ ? residuals_ : tree_.cells.values;
  }

  void find_residuals() {
    if (!has_gaps_) return;
    residuals_ = tree_.evaluate(model_.core, views());
    std::ranges::transform(tree_.cells.values, residuals_, residuals_.begin(), std::minus{});
  }

  // Each mode's mean of a row times its transpose, over the cells that count.
  [[nodiscard]] std::vector<Matrix<double>> mean_grams() const {
    std::vector<Matrix<double>> grams;
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      const Matrix<double>& factor = model_.factors[mode];
      Matrix<double> weighted = factor;
      for (std::size_t i = 0; i < factor.rows(); ++i) {
        for (std::size_t r = 0; r < factor.cols(); ++r)
          weighted(i, r) *= slice_counts_[mode][i] / count_;
      }
      Matrix<double>& gram = grams.emplace_back(factor.cols(), factor.cols());
      multiply(weighted.view().transposed(), factor.view(), gram.data(), gram.cols());
    }
    return grams;
  }

  void reset_priors() {
    for (const std::size_t mode : fit_.free_modes)
      std::ranges::fill(priors_[mode], ColumnPrior{0, 1.0 / shape_[mode]});
  }

  [[nodiscard]] double noise() const {
    auto unknowns = static_cast<double>(model_.core.cells.size());
    for (const std::size_t mode : fit_.free_modes)
      unknowns += static_cast<double>(shape_[mode] * fit_.ranks[mode]);
    return has_gaps_ ? squares_ / std::max(count_ - unknowns, count_ / 4) : 0;
  }

  // As PosteriorStep's coefficients.
  [[nodiscard]] Matrix<double> row_penalties(std::size_t mode) const {
    Matrix<double> penalties(3, fit_.ranks[mode], 0);
    for (std::size_t r = 0; r < penalties.cols(); ++r) {
      penalties(0, r) = priors_[mode][r].mean;
      penalties(1, r) = noise() / priors_[mode][r].variance;
    }
    return penalties;
  }

  Matrix<double> solve_rows(std::size_t mode, const Matrix<double>& products,
                            const Matrix<double>& negative_gradient,
                            const Matrix<double>& penalties) {
    Matrix<double> next = model_.factors[mode];
    const std::size_t rank = next.cols();
    const PosteriorStep rule{rank, {}, noise(), nonnegative_, false, penalties.data()};
    const NormalEquations layout(rank, round_up(rank, NormalEquations::kLine));
    std::vector<double> equations(layout.size());
    std::vector<double> variances(rank);
    std::vector<double> totals(rule.total_count());
    for (std::size_t i = 0; i < next.rows(); ++i) {
      std::ranges::fill(equations, 0.0);
      const double count = equations[layout.observations()] = slice_counts_[mode][i];
      for (std::size_t r = 0; r < rank; ++r) {
        double& right = equations[layout.right_side() + r] = negative_gradient(i, r);
        for (std::size_t s = 0; s < rank; ++s) {
          equations[r * layout.stride + s] = count * products(r, s);
          if (has_gaps_) right += count * products(r, s) * next(i, s);
        }
      }
      rule.apply(&next(i, 0), variances.data(), equations.data(), layout,
                 [&](std::size_t total, double number) { totals[total] += number; });
    }
    for (std::size_t r = 0; r < rank; ++r)
      priors_[mode][r] = ColumnPrior::of(totals[r], totals[rank + r], totals[2 * rank]);
    return next;
  }

  // The bound holds only between the two ends of a step.
  [[nodiscard]] double step_length(double slope, double curvature) const {
    return curvature > 0 ? std::clamp(slope / curvature, 0.0, nonnegative_ ? 1 : HUGE_VAL) : 1;
  }

  // Rows share no cell, so each has a step length of its own.
  void search_along(std::size_t mode, Matrix<double>& next, const Matrix<double>& negative_gradient,
                    const Matrix<double>& penalties) {
    const Matrix<double>& factor = model_.factors[mode];
    Matrix<double> step = next;
    for (std::size_t i = 0; i < step.rows() * step.cols(); ++i) step.data()[i] -= factor.data()[i];
    CellTree::Factors moved = views();
    moved[mode] = step.view();
    const std::vector<double> changes = tree_.evaluate(model_.core, moved);
    const std::vector<Index>& rows = tree_.cells.indices[mode];
    std::vector<double> lengths(step.rows());  // At first, the curvatures.
    for (std::size_t cell = 0; cell < rows.size(); ++cell)
      lengths[rows[cell]] += changes[cell] * changes[cell];
    fit_.team.sum(lengths);
    for (std::size_t i = 0; i < step.rows(); ++i) {
      double slope = 0;
      for (std::size_t r = 0; r < step.cols(); ++r) {
        slope += step(i, r) *
                 (negative_gradient(i, r) - penalties(1, r) * (factor(i, r) - penalties(0, r)));
        lengths[i] += penalties(1, r) * step(i, r) * step(i, r);
      }
      lengths[i] = step_length(slope, lengths[i]);
      for (std::size_t r = 0; r < step.cols(); ++r)
        next(i, r) = factor(i, r) + lengths[i] * step(i, r);
    }
    for (std::size_t cell = 0; cell < rows.size(); ++cell)
      residuals_[cell] -= lengths[rows[cell]] * changes[cell];
  }

  void update_core() {
    const std::vector<Matrix<double>> grams = mean_grams();
    Core& core = model_.core;
    Core sums = tree_.core_gradient(core, views(), weights());
    fit_.team.sum(sums.cells);
    for (double& sum : sums.cells) sum /= count_;
    Core negative_gradient = sums;
    if (!has_gaps_)
      std::ranges::transform(sums.cells, times_each_axis(core, grams).cells,
                             negative_gradient.cells.begin(), std::minus{});
    const Core step = nonnegative_ ? nonnegative_core_step(core, negative_gradient, grams)
                                   : free_core_step(negative_gradient, grams);
    double length = 1;
    if (has_gaps_) {
      const std::vector<double> changes = tree_.evaluate(step, views());
      length = step_length(count_ * inner(negative_gradient.cells, step.cells),
                           fit_.team.sum(inner(changes, changes)));
      for (std::size_t cell = 0; cell < changes.size(); ++cell)
        residuals_[cell] -= length * changes[cell];
    }
    for (std::size_t i = 0; i < core.cells.size(); ++i) core.cells[i] += length * step.cells[i];
    const double squares =
        has_gaps_
            ? fit_.team.sum(inner(residuals_, residuals_))
            : squared_norm_ + count_ * (inner(core.cells, times_each_axis(core, grams).cells) -
                                        2 * inner(core.cells, sums.cells));
    // The first process's, so that all decide alike.
    squares_ = fit_.team.gather_one(std::max(squares, 0.0))[0];
  }

  const TuckerEngines& engines_;
  const TuckerFit& fit_;
  const Bitif& cells_;
  const SplitTensor* split_ = nullptr;
  const Shape& shape_;
  double scale_;
  bool has_gaps_;
  bool nonnegative_;
  CellTree tree_;
  std::optional<CellTree> held_out_;
  // Of the cells that count. The spread is their sum of squares about the mean.
  double count_ = 0;
  double mean_ = 0;
  double squared_norm_ = 0;
  double spread_ = 0;
  std::vector<std::vector<double>> slice_counts_;
  std::vector<std::vector<ColumnPrior>> priors_;
  TuckerParts model_;
  TuckerParts previous_;
  std::vector<double> residuals_;
  double squares_ = 0;  // Of all the residuals.
  Momentum momentum_{0.3, 0.9};
};

}  // namespace

TuckerModel fit_by_blocks(const TuckerEngines& engines, const TuckerFit& fit) {
  const TuckerOptions& options = fit.options;
  std::unique_ptr<BlockDescent> descent;
  const auto descend_on = [&](const Bitif& cells) -> Solver& {
    descent.reset();
    return *(descent = std::make_unique<BlockDescent>(engines, fit, cells));
  };
  const Search search{fit.free_modes, Plateau::with_momentum(options.tol)};
  const auto finish = [&](Trace trace) {
    trace.settings["method"] = std::string("block descent");
    return descent->finish(std::move(trace));
  };
  if (options.missing == Missing::zero || options.tol == 0) {
    const auto make = [&](std::size_t, bool) -> Solver& { return descend_on(*fit.cells); };
    return finish(drive(make, search, fit.control(), fit.team));
  }
  const ModeOrder scalable = options.init.factors.empty() ? fit.free_modes : ModeOrder();
  Gaps gaps(*fit.cells,
            {Loss::gaussian, Goal::prediction, options.validation, options.seed, scalable, false},
            fit.team, fit.threads);
  const auto make = [&](const Attempt& next) -> Solver& { return descend_on(next.cells); };
  Trace trace = gaps.drive(make, [&] { return descent->evaluator(); }, search, fit.control());
  descent->conclude(gaps);
  trace.history.back() = gaps.fit_of(descent->evaluator()).first;
  TuckerModel model = finish(std::move(trace));
  model.validation = gaps.validation;
  if (gaps.has_lost) model.warnings = {gaps.warning(true)};
  return model;
}

}  // namespace modeweave::detail
