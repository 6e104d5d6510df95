#include "models/cp/with_gaps.hpp"

#include "models/cp/arguments.hpp"
#include "models/cp/least_squares.hpp"
#include "models/cp/predict.hpp"
#include "models/cp/standard_form.hpp"

namespace modeweave::detail {
namespace {

template <class T>
Evaluator evaluator_of(const RawModel<T>& model) {
  CpParameters own{std::vector(model.weights.size(), 1 / model.scale), {}};
  for (const Matrix<T>& factor : model.factors)
    own.factors.push_back(converted<double>(factor.view()));
  return detail::evaluator_of(std::move(own));
}

// A constant takes the weakest component's place.
template <class T>
void fall_back(RawModel<T>& model, const Gaps& gaps, const Fit& fit) {
  const auto weakest =
      static_cast<std::size_t>(std::ranges::min_element(model.weights) - model.weights.begin());
  Matrix<T>& first = model.factors[0];
  for (std::size_t i = 0; i < first.rows(); ++i) first(i, weakest) = 0;
  const Gaps::Fallback fallback = gaps.fallback_for(evaluator_of(model));
  const double level = fallback.constant * model.scale;
  bool is_negative = level < 0;
  scale_columns(first.data(), first.rows(), fit.rank, std::vector(fit.rank, fallback.kept));
  for (std::size_t mode = 0; mode < model.factors.size(); ++mode) {
    Matrix<T>& factor = model.factors[mode];
    double number = mode == 0 ? std::abs(level) : 1;
    if (!is_nonnegative(fit.options, mode) && std::exchange(is_negative, false)) number = -number;
    for (std::size_t i = 0; i < factor.rows(); ++i) factor(i, weakest) = static_cast<T>(number);
  }
  for (std::size_t i = 0; is_negative && i < first.rows(); ++i) first(i, weakest) = 0;
}

// Each component's part of the squares at the known cells or, for a likelihood, of their sum.
template <class T>
std::vector<double> known_shares(const RawModel<T>& model, const Fit& fit) {
  std::vector<double> shares(fit.rank);
  std::vector<double> terms(fit.rank);
  const bool squares = !is_likelihood(fit.options.loss);
  for_each_block(*fit.cells, [&](const Batch& cells) {
    for (std::size_t i = 0; i < cells.count; ++i) {
      std::ranges::fill(terms, 1);
      for (std::size_t mode = 0; mode < model.factors.size(); ++mode) {
        const T* const row = &model.factors[mode](cells.index[mode][i], 0);
        for (std::size_t r = 0; r < fit.rank; ++r) terms[r] *= row[r];
      }
      for (std::size_t r = 0; r < fit.rank; ++r) shares[r] += terms[r] * (squares ? terms[r] : 1);
    }
  });
  fit.team.sum(shares);
  const double total = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share = total > 0 ? share / total : 0;
  return shares;
}

}  // namespace

GapOptions gap_options(const Fit& fit) {
  const CpOptions& options = fit.options;
  const Shape& shape = fit.cells->shape;
  // A start, a penalty, a delta or a value of 1 is in the values' own units.
  const bool may_scale = options.init.empty() && learns_penalty(options) && !options.huber_delta &&
                         options.loss != Loss::bernoulli;
  ModeOrder scalable = natural_order(may_scale ? shape.size() : 0);
  for (const Constraint& constraint : options.constraints) {
    if (shapes_columns(constraint)) std::erase(scalable, constraint.mode);
  }
  const bool is_mostly_known = 2 * fit.count(*fit.cells) > cells_in(shape);
  // Nothing then tells a fit where to stop, or what predicts well.
  const bool has_only_objective = options.validation == 0 && !learns_penalty(options);
  return {options.loss,
          options.goal.value_or(is_mostly_known || has_only_objective ? Goal::components
                                                                      : Goal::prediction),
          options.validation,
          options.seed,
          scalable,
          options.starts.has_value()};
}

Evaluator evaluator_of(CpParameters model) {
  return [own = std::move(model)](const Batch& cells, double* values) {
    CpView<double> view{own.weights, {}};
    for (const Matrix<double>& factor : own.factors) view.factors.push_back(factor.view());
    evaluate(view, cells, values);
  };
}

template <class T>
void conclude(RawModel<T>& model, const Gaps& gaps, const Fit& fit) {
  model.validation = gaps.validation;
  const bool falls_back = gaps.has_lost && fit.options.frozen.empty();
  if (gaps.has_lost) model.warnings.push_back(gaps.warning(falls_back));
  if (gaps.multipliers.empty() && !falls_back) {
    model.learnt["shares"] = known_shares(model, fit);
    return;
  }
  model.scales = gaps.scales;
  model.scales.noise = model.noise;
  const auto weigh_again = [&] {
    model.norms.clear();
    weigh(model, grams_of(model.factors, fit.threads));
  };
  for (std::size_t mode = 0; mode < gaps.multipliers.size(); ++mode)
    scale_rows(model.factors[mode], gaps.multipliers[mode]);
  weigh_again();
  if (falls_back) {
    fall_back(model, gaps, fit);
    weigh_again();
  }
  const auto [found, log_likelihood] = gaps.fit_of(evaluator_of(model));
  const double size = gaps.norm() / std::sqrt(fit.count(*fit.cells));
  model.learnt["shares"] = known_shares(model, fit);
  model.fit = found;
  model.trace.history.back() = is_likelihood(fit.options.loss) ? log_likelihood : found;
  model.data_norm = size * std::sqrt(cells_in(fit.cells->shape));
  if (!model.delta && !traits_of(fit.options.loss).has_dispersion)
    model.noise = std::max(1 - found, 1e-12) * size;
}

template void conclude(RawModel<float>&, const Gaps&, const Fit&);
template void conclude(RawModel<double>&, const Gaps&, const Fit&);

}  // namespace modeweave::detail
