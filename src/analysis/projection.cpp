#include "analysis/projection.hpp"

#include <cmath>

#include "core/converted.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/start.hpp"
#include "models/cp/with_gaps.hpp"

namespace modeweave::detail {
namespace {

// What the fit had multiplied this column by when it penalised it.
double penalised_norm(const CpView<double>& model, std::size_t mode, std::size_t r) {
  const std::vector<double>& norms = model.data.column_norms;
  if (!norms.empty()) return norms[mode * model.weights.size() + r];
  return std::pow(std::abs(model.weights[r]), 1 / static_cast<double>(model.factors.size()));
}

ColumnPrior prior_of_column(MatrixView<double> factor, std::size_t r) {
  double sum = 0;
  double squares = 0;
  for (std::size_t i = 0; i < factor.rows; ++i) {
    sum += factor(i, r);
    squares += factor(i, r) * factor(i, r);
  }
  return ColumnPrior::of(sum, squares, static_cast<double>(factor.rows));
}

// As the fit learnt it, for a dispersion of 1. An older model's was at most an exponential.
ColumnPrior prior_of_counts(const CpView<double>& model, std::size_t mode, std::size_t r) {
  const ColumnPrior own = prior_of_column(model.factors[mode], r);
  const std::vector<double>& strengths = model.data.prior_strengths;
  if (strengths.empty()) return {own.mean, std::max(own.variance, own.mean * own.mean)};
  const double mean = own.mean * (1 + 1 / static_cast<double>(model.factors[mode].rows));
  return {mean, mean * mean / std::max(strengths[mode * model.weights.size() + r], 1e-100)};
}

// The model's own objective, with every other mode frozen.
CpOptions frozen_options(const CpView<double>& model, const Shape& shape, std::size_t mode) {
  const DataModel& data = model.data;
  CpOptions options{.init = model.factors,
                    .max_iters = 200,
                    .tol = 1e-10,
                    .loss = data.loss,
                    .nonnegative = data.nonnegative,
                    .missing = data.missing,
                    .reg = data.reg,
                    .l1 = data.l1,
                    .frozen = natural_order(shape.size()),
                    .validation = 0,
                    .smoothness = data.smoothness,
                    .goal = Goal::prediction};
  std::erase(options.frozen, mode);
  if (const double deviations = traits_of(data.loss).delta_in_deviations; deviations != 0)
    options.huber_delta = data.huber_delta.value_or(deviations * data.noise);
  if (const Constraint* const known = constraint_on(data, mode)) {
    Constraint& own = options.constraints.emplace_back(*known);
    own.nonnegative |= std::exchange(own.simplex, false);  // New rows join columns that sum to 1.
    own.orthogonal = false;
    if (own.positions.size() != shape[mode]) {
      own.positions.clear();
      own.period = own.period != 0 ? shape[mode] : 0;
    }
  }
  const bool is_linear = traits_of(data.loss).is_quadratic && !data.nonnegative && data.l1 == 0 &&
                         options.constraints.empty();
  if (is_linear && (data.missing == Missing::unknown || !is_penalised(data))) options.max_iters = 1;
  return options;
}

// As the fit did, it divides the values by their labels' scales, and multiplies the rows again.
Matrix<double> project_quotients(const CpView<double>& model, const Bitif& tensor, std::size_t mode,
                                 const EngineMaker& make_engine, int threads) {
  const NoiseScales& known = model.data.scales;
  CpView<double> divided = model;
  divided.data.scales = {};
  divided.data.noise = known.noise;
  std::vector<Matrix<double>> factors(model.factors.size());
  for (std::size_t m = 0; m < factors.size(); ++m) {
    std::vector<double> inverses = known.by_label[m];
    for (double& scale : inverses) scale = 1 / scale;
    scale_rows(factors[m] = converted<double>(model.factors[m]), inverses);
    divided.factors[m] = factors[m].view();
  }
  Team alone;
  const LabelScales scales(tensor, mode, known, alone);
  Matrix<double> rows =
      project_rows(divided, scales.divide(tensor, threads), mode, make_engine, threads);
  scale_rows(rows, scales.multipliers(known.unexplained)[mode]);
  return rows;
}

}  // namespace

Matrix<double> row_penalties(const CpView<double>& model, std::size_t mode) {
  Matrix<double> coefficients(3, model.weights.size(), 0);
  for (std::size_t r = 0; r < coefficients.cols(); ++r) {
    if (learns_penalty(model.data)) {
      const ColumnPrior prior = prior_of_column(model.factors[mode], r);
      coefficients(0, r) = prior.mean;
      coefficients(1, r) = std::max(std::pow(model.data.noise, 2), 1e-24) / prior.variance;
    } else {
      const double norm = penalised_norm(model, mode, r);
      coefficients(1, r) = model.data.reg.value_or(0) * norm * norm;
      coefficients(2, r) = model.data.l1 * norm;
    }
  }
  return coefficients;
}

Matrix<double> project_rows(const CpView<double>& model, const Bitif& tensor, std::size_t mode,
                            const EngineMaker& make_engine, int threads) {
  if (!model.data.scales.by_label.empty())
    return project_quotients(model, tensor, mode, make_engine, threads);
  const std::size_t rank = model.weights.size();
  CpOptions options = frozen_options(model, tensor.shape, mode);
  Team alone;
  Fit fit{rank, options, threads, alone, &tensor};
  // The fit gives the frozen columns unit norm, so its free factor is the rows times these.
  options.init[mode] = {model.weights.data(), 1, rank};
  const std::vector<double> weights = starting_weights(fit);
  const bool counts = is_likelihood(model.data.loss) && !traits_of(model.data.loss).has_dispersion;
  KnownPrior prior{{}, counts ? 1 : model.data.noise};
  std::vector<double> means;
  std::vector<double> start;
  for (std::size_t r = 0; r < rank; ++r) {
    const ColumnPrior own =
        counts ? prior_of_counts(model, mode, r) : prior_of_column(model.factors[mode], r);
    const double weight = std::copysign(weights[r], model.weights[r]);
    means.push_back(learns_penalty(model.data) ? own.mean : 0);
    start.push_back(own.mean * model.weights[r]);
    prior.columns.push_back({own.mean * weight, own.variance * weight * weight});
    fit.penalty_scales.push_back(weights[r] > 0 ? penalised_norm(model, mode, r) / weights[r] : 1);
  }
  if (learns_penalty(model.data)) fit.prior = std::move(prior);
  if (tensor.nnz == 0 || (!fit.prior && measure_values(tensor, threads).squared_norm == 0))
    return converted<double>(MatrixView<double>{means.data(), tensor.shape[mode], rank, 0});
  options.init[mode] = {start.data(), tensor.shape[mode], rank, 0};

  RawModel<double> raw = fit_cp<double>(
      tensor.shape, {[&](const Bitif*, std::size_t) { return make_engine(tensor, rank); }}, fit);
  std::vector<double> scales;
  for (std::size_t r = 0; r < rank; ++r) {
    const bool alive = weights[r] > 0 && raw.norms[mode][r] > 0;
    scales.push_back(alive ? raw.weights[r] / std::copysign(weights[r], model.weights[r]) /
                                 raw.norms[mode][r]
                           : 0);
  }
  scale_columns(raw.factors[mode].data(), tensor.shape[mode], rank, scales);
  return std::move(raw.factors[mode]);
}

}  // namespace modeweave::detail
