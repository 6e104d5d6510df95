#include "analysis/projection.hpp"

#include <cmath>

#include "core/converted.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/observed_model.hpp"
#include "models/cp/start.hpp"

namespace modeweave::detail {
namespace {

constexpr double kProjectionTol = 1e-10;

// What the fit had multiplied this column by when it penalised it.
double penalised_norm(const CpView<double>& model, std::size_t mode, std::size_t r) {
  const std::vector<double>& norms = model.data.column_norms;
  if (!norms.empty()) return norms[mode * model.weights.size() + r];
  return std::pow(std::abs(model.weights[r]), 1 / static_cast<double>(model.factors.size()));
}

// A fit with the other modes frozen.
Matrix<double> refit_rows(const CpView<double>& model, const Bitif& tensor, std::size_t mode,
                          const EngineMaker& make_engine, int threads) {
  const std::size_t rank = model.weights.size();
  if (measure_values(tensor, threads).squared_norm == 0) return {tensor.shape[mode], rank, 0};
  CpOptions options{.init = model.factors,
                    .tol = kProjectionTol,
                    .loss = model.data.loss,
                    .nonnegative = model.data.nonnegative,
                    .reg = model.data.reg,
                    .l1 = model.data.l1,
                    .frozen = natural_order(tensor.order())};
  std::erase(options.frozen, mode);
  if (is_nonnegative(model.data, mode) && !options.nonnegative)
    options.constraints = {{.mode = mode, .nonnegative = true}};
  if (work_of(options) == Work::least_squares) options.max_iters = 1;
  // With the weights as its one row, the start's weights are those of the frozen unit columns.
  options.init[mode] = {model.weights.data(), 1, rank};
  Team alone;
  Fit fit{rank, options, threads, alone, &tensor};
  const std::vector<double> own_weights = starting_weights(fit);
  for (std::size_t r = 0; r < rank; ++r)
    fit.penalty_scales.push_back(
        own_weights[r] > 0 ? penalised_norm(model, mode, r) / own_weights[r] : 1);
  options.init[mode] = {model.weights.data(), tensor.shape[mode], rank, 0};

  RawModel<double> raw =
      fit_cp<double>(tensor.shape, {[&] { return make_engine(tensor, rank); }}, fit);
  std::vector<double> scales;
  for (std::size_t r = 0; r < rank; ++r) {
    const bool alive = own_weights[r] > 0 && raw.norms[mode][r] > 0;
    const double weight = std::copysign(own_weights[r], model.weights[r]);
    scales.push_back(alive ? raw.weights[r] / weight / raw.norms[mode][r] : 0);
  }
  scale_columns(raw.factors[mode].data(), tensor.shape[mode], rank, scales);
  return std::move(raw.factors[mode]);
}

Matrix<double> solve_rows(const CpView<double>& model, std::size_t mode, Engine<double>& engine) {
  constexpr int kMostReweightings = 200;
  constexpr double kInertia = 0.3;
  const bool is_newton = is_likelihood(model.data.loss);
  const std::size_t rank = model.weights.size();
  const double scale = engine.value_scale().scale;
  std::vector<double> weights(model.weights.begin(), model.weights.end());
  for (double& weight : weights) weight *= scale;
  for (std::size_t m = 0; m < model.factors.size(); ++m) {
    Matrix<double> factor = m == mode ? Matrix<double>(engine.shape()[m], rank, 0)
                                      : converted<double>(model.factors[m]);
    if (m == mode && is_newton) {
      const std::vector<double> sums = column_sums(model.factors[m]);
      for (std::size_t i = 0; i < factor.rows() * rank; ++i)
        factor.data()[i] = sums[i % rank] / static_cast<double>(model.factors[m].rows);
    }
    if (m == (mode == 0 ? 1 : 0)) scale_columns(factor.data(), factor.rows(), rank, weights);
    engine.set_factor(m, factor.view(), Moment::mean);
  }
  const Matrix<double> coefficients = row_penalties(model, mode, scale);
  PosteriorStep rule{
      rank, {}, 0, is_nonnegative(model.data, mode), model.data.l1 != 0, coefficients.data()};
  if (is_newton) {
    rule.loss = {model.data.loss, scale};
    rule.inertia = kInertia;
  }
  std::vector<double> totals = engine.update(mode, rule, nullptr).totals;

  const LossTraits& loss = traits_of(model.data.loss);
  if (!is_newton)
    rule.loss = {model.data.loss,
                 model.data.huber_delta.value_or(loss.deviations_wide * model.data.noise) * scale};
  for (int step = 0; !loss.is_quadratic && step < kMostReweightings; ++step) {
    const std::vector<double> before =
        std::exchange(totals, engine.update(mode, rule, nullptr).totals);
    const auto close = [](double a, double b) { return std::abs(a - b) <= kProjectionTol * a; };
    if (std::ranges::equal(std::span(totals).subspan(rank), std::span(before).subspan(rank), close))
      break;
  }
  return engine.take_factor(mode, Moment::mean, coefficients.data());
}

}  // namespace

Matrix<double> row_penalties(const CpView<double>& model, std::size_t mode, double scale) {
  const MatrixView<double> known = model.factors[mode];
  const std::vector<double> sums = column_sums(known);
  const bool is_newton = is_likelihood(model.data.loss);
  const double unit = is_newton ? 1 : scale;  // A likelihood does not grow with the scale.
  const double dispersion =
      traits_of(model.data.loss).has_dispersion ? std::pow(model.data.noise, 2) : 1;
  Matrix<double> coefficients(3, known.cols, 0);
  for (std::size_t r = 0; r < known.cols; ++r) {
    if (learns_penalty(model.data)) {
      double squares = 0;
      for (std::size_t i = 0; i < known.rows; ++i) squares += known(i, r) * known(i, r);
      const ColumnPrior prior = ColumnPrior::of(sums[r], squares, static_cast<double>(known.rows));
      coefficients(0, r) = prior.mean;
      coefficients(1, r) =
          is_newton ? dispersion * prior.shape()
                    : std::max(std::pow(model.data.noise * scale, 2), 1e-24) / prior.variance;
    } else {
      const double norm = penalised_norm(model, mode, r) * unit;
      coefficients(1, r) = model.data.reg.value_or(0) * norm * norm;
      coefficients(2, r) = model.data.l1 * norm * unit;
    }
  }
  return coefficients;
}

Matrix<double> project_rows(const CpView<double>& model, const Bitif& tensor, std::size_t mode,
                            const EngineMaker& make_engine, int threads) {
  const bool is_whole = static_cast<double>(tensor.nnz) == cells_in(tensor.shape);
  if (model.data.missing == Missing::unknown || visits_zeros(model.data) ||
      (samples_zeros(model.data) && is_whole))
    return solve_rows(model, mode, *make_engine(tensor, model.weights.size()));
  return refit_rows(model, tensor, mode, make_engine, threads);
}

}  // namespace modeweave::detail
