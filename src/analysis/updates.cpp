// The old errors are taken to be orthogonal to all that is new, so the new fit is an estimate.
#include "analysis/updates.hpp"

#include <cmath>

#include "core/blas.hpp"
#include "core/converted.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/predict.hpp"
#include "models/cp/standard_form.hpp"

namespace modeweave::detail {
namespace {

// Over a tensor's cells, of its values x and a model's m, both times a scale.
struct CellSumsOfModel {
  double squares = 0;
  double products = 0;
  double squared_errors = 0;
  double outside = 0;  // How many have an index that the model lacks.

  CellSumsOfModel(const CpView<double>& model, const CellList& cells, double scale) {
    const std::size_t order = cells.indices.size();
    for (std::size_t cell = 0; cell < cells.values.size(); ++cell) {
      bool is_inside = true;
      for (std::size_t m = 0; m < order; ++m)
        is_inside &= cells.indices[m][cell] < model.factors[m].rows;
      double value = 0;
      for (std::size_t r = 0; is_inside && r < model.weights.size(); ++r) {
        double term = model.weights[r] * scale;
        for (std::size_t m = 0; m < order; ++m) term *= model.factors[m](cells.indices[m][cell], r);
        value += term;
      }
      const double x = cells.values[cell] * scale;
      squares += x * x;
      products += x * value;
      squared_errors += (x - value) * (x - value);
      outside += is_inside ? 0 : 1;
    }
  }
};

double squared_norm_of_model(const CpView<double>& model, double scale, int threads) {
  std::vector<Matrix<double>> grams;
  for (const MatrixView<double>& factor : model.factors)
    grams.push_back(gram_of(converted<double>(factor).view(), threads));
  Matrix<double> products = gram_without(grams, grams.size());
  std::vector<double> weights(model.weights.begin(), model.weights.end());
  for (double& weight : weights) weight *= scale;
  scale_sides(products, weights, weights);
  return sum_of(products);
}

CpModel<double> from_factors(std::vector<Matrix<double>> factors, const DataModel& data,
                             int threads) {
  RawModel<double> raw;
  raw.factors = std::move(factors);
  weigh(raw, grams_of(raw.factors, threads));
  const std::size_t rank = raw.weights.size();
  const CpOptions options{.constraints = data.constraints};
  Team alone;
  CpModel<double> model = in_standard_form<double>(std::move(raw), {rank, options, threads, alone});
  model.data = data;
  model.data.column_norms.clear();
  return model;
}

CpModel<double> refit_sum(const CpView<double>& faded, const Shape& shape, const CellList& cells,
                          const std::function<std::unique_ptr<Engine<double>>()>& make_engine,
                          int threads) {
  constexpr std::size_t kMostIterations = 20;
  std::vector<Matrix<double>> start = extended_factors(faded, shape);
  scale_columns(start[0].data(), start[0].rows(), start[0].cols(), faded.weights);
  CpOptions options{.max_iters = kMostIterations,
                    .mode_order = newest_first(faded, cells),
                    .nonnegative = faded.data.nonnegative,
                    .reg = faded.data.reg,
                    .l1 = faded.data.l1,
                    .constraints = faded.data.constraints,
                    .smoothness = faded.data.smoothness};
  for (const Matrix<double>& factor : start) options.init.push_back(factor.view());
  Team alone;
  const Fit fit{faded.weights.size(), options, threads, alone};
  return in_standard_form<double>(
      fit_cp<double>(shape, {[&](const Bitif*, std::size_t) { return make_engine(); }}, fit), fit);
}

}  // namespace

std::vector<Matrix<double>> extended_factors(const CpView<double>& model, const Shape& shape) {
  std::vector<Matrix<double>> factors;
  for (std::size_t mode = 0; mode < shape.size(); ++mode) {
    const MatrixView<double> known = model.factors[mode];
    const std::vector<double> sums = column_sums(known);
    Matrix<double>& factor = factors.emplace_back(shape[mode], known.cols);
    for (std::size_t i = 0; i < factor.rows(); ++i) {
      for (std::size_t r = 0; r < known.cols; ++r)
        factor(i, r) = i < known.rows ? known(i, r) : sums[r] / static_cast<double>(known.rows);
    }
  }
  return factors;
}

ModeOrder newest_first(const CpView<double>& model, const CellList& cells) {
  std::vector<std::ptrdiff_t> fresh;
  for (std::size_t m = 0; m < cells.indices.size(); ++m)
    fresh.push_back(std::ranges::count_if(cells.indices[m],
                                          [&](Index i) { return i >= model.factors[m].rows; }));
  ModeOrder modes = natural_order(fresh.size());
  std::ranges::stable_sort(modes, std::greater{}, [&](std::size_t m) { return fresh[m]; });
  return modes;
}

CpModel<double> updated_model(const CpView<double>& model, const Bitif& tensor,
                              const UpdateOptions& options, const SumEngineMaker& make_engine,
                              int threads) {
  const SerialBlas serial_blas;
  const double scale = std::min(
      measure_values(tensor, threads).scale,
      std::ldexp(1.0, -std::clamp(std::ilogb(std::ranges::max(model.weights)), -900, 900)));
  const double error = std::clamp(1 - options.fit, 1e-12, 1 - 1e-12);
  const double variance = std::pow(model.data.noise * scale, 2);
  const auto added = static_cast<double>(tensor.nnz);
  const CellList new_cells(tensor);
  CpModel<double> next;
  double residual = 0;  // These two are squared.
  double norm = 0;
  double cells = 0;
  if (model.data.missing == Missing::unknown) {
    next = from_factors(add_observed_cells(model, tensor.shape, new_cells, options), model.data,
                        threads);
    const CellSumsOfModel fresh(next.view(), new_cells, scale);
    const double old_cells =
        options.forget * std::reduce(options.marginals[0].begin(), options.marginals[0].end());
    residual = old_cells * variance + fresh.squared_errors;
    norm = old_cells * variance / (error * error) + fresh.squares;
    cells = old_cells + added;
  } else {
    std::vector<double> weights(model.weights.begin(), model.weights.end());
    for (double& weight : weights) weight *= options.forget;
    const CpView<double> faded{weights, model.factors, model.data};
    const double explained = squared_norm_of_model(faded, scale, threads);
    const CellSumsOfModel fresh(faded, new_cells, scale);
    const ValueScale values{scale, explained + 2 * fresh.products + fresh.squares};
    if (is_for_counts(model.data.loss)) {
      next = from_factors(add_events(faded, tensor.shape, new_cells), model.data, threads);
      const std::unique_ptr<Engine<double>> engine = make_engine(faded, values);
      std::vector<double> scaled = next.weights;
      for (double& weight : scaled) weight *= scale;
      for (std::size_t m = 0; m < tensor.order(); ++m)
        engine->set_factor(m, next.factors[m].view(), Moment::mean);
      residual = engine->squared_residual(scaled);
    } else {
      next = refit_sum(
          faded, tensor.shape, new_cells, [&] { return make_engine(faded, values); }, threads);
      residual = std::pow(1 - next.fit, 2) * values.squared_norm;
    }
    const double unexplained =
        options.fit > 0 ? explained * error * error / (1 - error * error) : explained;
    residual += unexplained;
    norm = values.squared_norm + unexplained;
    const double old_cells =
        std::min(unexplained / std::max(variance * std::pow(options.forget, 2), 1e-300),
                 cells_in(shape_of(model)));
    cells = std::max(old_cells + fresh.outside, added);
  }
  next.fit = 1 - std::sqrt(residual / norm);
  next.data.noise = std::sqrt(std::max(residual, 1e-24 * norm) / cells) / scale;
  next.history.clear();
  next.iterations = 0;
  next.warnings.clear();
  next.settings.clear();
  return next;
}

}  // namespace modeweave::detail
