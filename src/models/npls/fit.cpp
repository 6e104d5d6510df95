#include "core/blas.hpp"
#include "core/memory.hpp"
#include "core/random.hpp"
#include "core/threads.hpp"
#include "models/npls/components.hpp"
#include "solve/family.hpp"

namespace modeweave {

using namespace detail;

namespace {

constexpr std::size_t kMostChosen = 20;
// A further component must lower the cross-validated error by this fraction.
constexpr double kWorthAComponent = 0.02;

void check_samples(const DenseView<double>& x) {
  check_shape(x.shape);
  if (x.shape.size() < 2) refuse("x needs a mode of samples, and at least one more");
  const auto cells = static_cast<std::size_t>(cells_in(x.shape)) / x.shape[0];
  for (std::size_t i = 0; i < x.shape[0]; ++i) {
    const std::span sample(x.data + i * cells, cells);
    if (std::ranges::all_of(sample, [](double cell) { return std::isnan(cell); }))
      refuse("sample ", i, " has no known cell");
    if (std::ranges::any_of(sample, [](double cell) { return std::abs(cell) > 1e60; }))
      refuse("sample ", i, " holds infinity, or a value past 1e60");
  }
}

// Each sample's predictions with 0, 1, 2, ... components, from the folds that left it out.
std::vector<Factor> cross_validate(const DenseView<double>& x, MatrixView<double> y,
                                   std::size_t folds, std::size_t rank, const FitOptions& options,
                                   int threads) {
  ModeOrder shuffled = natural_order(y.rows);
  std::ranges::sort(shuffled, {}, [&](std::size_t i) { return mix(mix(options.seed) + i); });
  std::vector<Factor> predictions(rank + 1, Factor(y.rows, y.cols));
  parallel_for(folds, threads, [&](std::size_t fold, std::size_t) {
    std::array<std::vector<std::size_t>, 2> parts;
    for (std::size_t n = 0; n < y.rows; ++n)
      parts[n % folds == fold ? 1 : 0].push_back(shuffled[n]);
    const auto& [kept, held_out] = parts;
    NplsComponents found = npls_components(x, y, kept, rank, options);
    const Factor scores = npls_scores(found.model, x, held_out);
    for (std::size_t r = 0; r <= rank; ++r) {
      const std::size_t used = std::min(r, found.coefficients.size());
      found.model.coefficients = used == 0 ? Factor(0, y.cols) : found.coefficients[used - 1];
      const Factor own = responses(found.model, columns_at(scores, natural_order(used)));
      for (std::size_t i = 0; i < held_out.size(); ++i)
        std::copy_n(&own(i, 0), y.cols, &predictions[r](held_out[i], 0));
    }
  });
  return predictions;
}

double error_of(const Factor& predictions, MatrixView<double> y) {
  double squares = 0;
  for (std::size_t i = 0; i < y.rows; ++i) {
    for (std::size_t m = 0; m < y.cols; ++m) squares += std::pow(predictions(i, m) - y(i, m), 2);
  }
  return std::sqrt(squares / static_cast<double>(y.rows * y.cols));
}

}  // namespace

NplsModel npls(const DenseView<double>& x, MatrixView<double> y, const NplsOptions& options,
               const Resources& resources) {
  const int threads = require_cpu("N-PLS", resources);
  check_options(options.fit);
  check_samples(x);
  if (y.rows != x.shape[0]) refuse("the response has ", y.rows, " samples, but x has ", x.shape[0]);
  check_matrix(y, y.rows, std::max<std::size_t>(y.cols, 1), "the response");
  if (y.rows < 3) refuse("N-PLS needs at least 3 samples");
  if (options.folds == 1 || (options.folds == 0 && !options.rank))
    refuse("folds must be 2 or more, or else 0 with a rank");
  std::size_t rank = options.rank.value_or(std::min(kMostChosen, y.rows - 1));
  check_rank(rank);
  if (rank >= y.rows) refuse("the rank is ", rank, ", but must be below the ", y.rows, " samples");
  const std::size_t folds = std::min(options.folds, y.rows);
  require_memory(8 * cells_in(x.shape) * std::min(threads, 10), "N-PLS");

  const SerialBlas serial_blas;
  NplsModel model;
  bool is_useless = false;
  if (folds != 0) {
    std::vector<Factor> predictions = cross_validate(x, y, folds, rank, options.fit, threads);
    const double baseline = error_of(predictions[0], y);
    std::vector<double>& errors = model.errors_by_rank;
    for (std::size_t r = 1; r <= rank; ++r) errors.push_back(error_of(predictions[r], y));
    const double bar = (1 + kWorthAComponent) * std::ranges::min(errors) + 1e-9 * baseline;
    if (!options.rank) {
      for (rank = 1; errors[rank - 1] > bar;) ++rank;
    }
    model.validation = {errors[rank - 1], baseline};
    if (errors[rank - 1] > baseline) {
      is_useless = !options.rank;
      model.warnings.emplace_back(
          is_useless
              ? "no component predicts the response better than its mean, so it gets the mean"
              : "this rank predicts the response worse than its mean does");
    }
    model.cross_validated = std::move(predictions[is_useless ? 0 : rank]);
  }
  NplsComponents found = npls_components(x, y, natural_order(y.rows), rank, options.fit);
  if (found.fits.empty())
    refuse("x and the response do not vary together: there is nothing to fit");
  if (found.fits.size() < rank)
    model.warnings.push_back(concat("nothing is left to explain after ", found.fits.size(),
                                    " component(s), so it has no more"));
  static_cast<Npls&>(model) = std::move(found.model);
  model.scores = std::move(found.scores);
  model.history = std::move(found.fits);
  if (is_useless) {
    std::ranges::fill(cells_of(model.coefficients), 0);
    model.history.back() = 0;
  }
  model.fit = model.history.back();
  model.stop_reason = found.has_converged ? StopReason::converged : StopReason::max_iters;
  model.settings = {{"method", std::string("N-PLS")},
                    {"starts", std::int64_t{1}},
                    {"folds", static_cast<std::int64_t>(folds)}};
  return model;
}

Matrix<double> project(const Npls& model, const DenseView<double>& x) {
  check_samples(x);
  bool matches = x.shape.size() == model.loadings.size() + 1 &&
                 cells_in(x.shape) == static_cast<double>(model.x_means.size() * x.shape[0]);
  std::string sizes;
  for (std::size_t m = 0; m < model.loadings.size(); ++m) {
    matches = matches && x.shape[m + 1] == model.loadings[m].rows() &&
              model.loadings[m].cols() == model.coefficients.rows();
    sizes += concat(" x ", model.loadings[m].rows());
  }
  if (!matches) refuse("x must be samples", sizes, ", as the model's was");
  return npls_scores(model, x, natural_order(x.shape[0]));
}

Matrix<double> responses(const Npls& model, const Matrix<double>& scores) {
  check_size(model.coefficients.rows(), model.coefficients.cols(), scores.cols(),
             model.y_means.size(), "the coefficients");
  Factor values = times(scores, model.coefficients);
  for (std::size_t i = 0; i < values.rows(); ++i) {
    for (std::size_t m = 0; m < values.cols(); ++m) values(i, m) += model.y_means[m];
  }
  return values;
}

}  // namespace modeweave
