#include "models/cp/standard_form.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/converted.hpp"
#include "core/errors.hpp"
#include "core/threads.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/least_squares.hpp"
#include "models/cp/warnings.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {
namespace {

// Each column's sum of signed squares: its squared norm if all is positive.
template <class T>
std::vector<double> signed_squares(const Matrix<T>& factor, int threads) {
  Matrix<double> sums(ceil_div(factor.rows(), kRowGrain), factor.cols(), 0);
  parallel_chunks(factor.rows(), kRowGrain, threads, [&](auto chunk, auto begin, auto end) {
    std::vector<double> sum(factor.cols());
    for (std::size_t row = begin; row < end; ++row) {
      for (std::size_t r = 0; r < sum.size(); ++r)
        sum[r] += factor(row, r) * std::abs(factor(row, r));
    }
    std::ranges::copy(sum, &sums(chunk, 0));
  });
  std::vector<double> total(factor.cols());
  for (std::size_t chunk = 0; chunk < sums.rows(); ++chunk) {
    for (std::size_t r = 0; r < total.size(); ++r) total[r] += sums(chunk, r);
  }
  return total;
}

// What to multiply each mode's columns by. If the flips would be odd in number, the column that
// leans least is the one left leaning negative.
template <class T>
Matrix<double> column_multipliers(const CpModel<T>& model,
                                  const std::vector<std::vector<double>>& norms, const Fit& fit) {
  std::vector<std::vector<double>> balance;
  for (const Matrix<T>& factor : model.factors)
    balance.push_back(signed_squares(factor, fit.threads));
  Matrix<double> multipliers(norms.size(), norms[0].size());
  for (std::size_t r = 0; r < multipliers.cols(); ++r) {
    bool odd = false;
    std::size_t weakest = 0;
    for (std::size_t mode = 0; mode < norms.size(); ++mode) {
      const double inverse = norms[mode][r] > 0 ? 1 / norms[mode][r] : 0;
      const Constraint* const own = constraint_on(fit.options, mode);
      const bool keeps_sign = fit.is_frozen(mode) || (own != nullptr && !allows_both_signs(*own));
      balance[mode][r] = keeps_sign ? 2 : balance[mode][r] * inverse * inverse;
      multipliers(mode, r) = balance[mode][r] < 0 ? -inverse : inverse;
      odd ^= balance[mode][r] < 0;
      // The margin keeps rounding from choosing among columns that lean alike.
      if (std::abs(balance[mode][r]) < std::abs(balance[weakest][r]) - 1e-4) weakest = mode;
    }
    if (odd) multipliers(weakest, r) *= -1;
  }
  return multipliers;
}

template <class T>
void put_in_standard_form(CpModel<T>& model, const std::vector<double>& weights,
                          const std::vector<std::size_t>& ranking,
                          const std::vector<std::vector<double>>& norms, const Fit& fit) {
  const int threads = fit.threads;
  const std::size_t rank = weights.size();
  if (std::isnan(std::reduce(weights.begin(), weights.end())))
    refuse("the fit has diverged; lower the rank, or give a penalty");
  if (std::ranges::max(weights) > std::numeric_limits<T>::max()) {
    refuse("the model's weights overflow ", sizeof(T) == 4 ? "float32" : "float64",
           "; scale the values down");
  }
  for (const std::size_t r : ranking) model.weights.push_back(static_cast<T>(weights[r]));

  const Matrix<double> multipliers = column_multipliers(model, norms, fit);
  for (std::size_t mode = 0; mode < norms.size(); ++mode) {
    Matrix<T>& factor = model.factors[mode];
    parallel_chunks(factor.rows(), kRowGrain, threads, [&](auto, auto begin, auto end) {
      std::vector<T> scaled(rank);
      for (std::size_t row = begin; row < end; ++row) {
        for (std::size_t r = 0; r < rank; ++r)
          scaled[r] = static_cast<T>(factor(row, r) * multipliers(mode, r));
        for (std::size_t r = 0; r < rank; ++r) factor(row, r) = scaled[ranking[r]];
      }
    });
    // A component that died has weight zero, and any unit column will do for it.
    for (std::size_t r = 0; r < rank; ++r) {
      if (multipliers(mode, ranking[r]) == 0) factor(0, r) = 1;
    }
  }
}

template <class T>
bool has_unit_columns(MatrixView<double> factor) {
  const std::vector<double> norms = norms_from(gram_of(converted<double>(factor).view(), 1));
  const double slack = sizeof(T) == 4 ? 1e-5 : 1e-12;
  return std::ranges::all_of(norms, [&](double norm) { return std::abs(norm - 1) < slack; });
}

}  // namespace

template <class T>
void weigh(RawModel<T>& model, const std::vector<Matrix<double>>& grams) {
  model.weights.assign(grams[0].rows(), 1);
  for (const Matrix<double>& gram : grams) {
    const std::vector<double>& norms = model.norms.emplace_back(norms_from(gram));
    for (std::size_t r = 0; r < norms.size(); ++r) model.weights[r] *= norms[r];
  }
  model.congruences = Columns(gram_without(grams, grams.size())).cosines;
  for (double& weight : model.weights) weight /= model.scale;
}

template <class Result, class T>
CpModel<Result> in_standard_form(RawModel<T> raw, const Fit& fit) {
  const CpOptions& options = fit.options;
  for (const Constraint& constraint : options.constraints) {
    if (!constraint.simplex) continue;
    const std::vector<double> sums = column_sums(raw.factors[constraint.mode].view());
    for (std::size_t r = 0; r < sums.size(); ++r) {
      if (sums[r] > 0)
        raw.weights[r] *= sums[r] / std::exchange(raw.norms[constraint.mode][r], sums[r]);
    }
  }
  std::vector<std::size_t> ranking = natural_order(raw.weights.size());
  const std::vector<double>& sizes =
      raw.learnt.contains("shares") ? raw.learnt["shares"] : raw.weights;
  if (options.frozen.empty())
    std::ranges::stable_sort(ranking, std::greater{}, [&](std::size_t r) { return sizes[r]; });
  CpModel<Result> model;
  model.data = {options.loss,
                is_nonnegative(options),
                options.missing,
                raw.noise,
                options.reg,
                options.l1,
                raw.delta,
                {},
                options.constraints,
                options.smoothness,
                std::move(raw.scales)};
  model.validation = raw.validation;
  const auto free_modes = static_cast<double>(raw.norms.size() - options.frozen.size());
  for (std::size_t mode = 0; is_penalised(options) && mode < raw.norms.size(); ++mode) {
    const double unscale = fit.is_frozen(mode) ? 1 : std::pow(raw.scale, -1 / free_modes);
    for (const std::size_t r : ranking)
      model.data.column_norms.push_back(raw.norms[mode][r] * unscale);
  }
  for (Matrix<T>& factor : raw.factors) {
    if constexpr (std::is_same_v<T, Result>) {
      model.factors.push_back(std::move(factor));
    } else {
      // Unit columns first, since the raw ones may be out of the result's range.
      std::vector<double>& norms = raw.norms[model.factors.size()];
      for (double& norm : norms) norm = norm > 0 ? 1 / norm : 0;
      scale_columns(factor.data(), factor.rows(), factor.cols(), norms);
      for (double& norm : norms) norm = norm > 0 ? 1 : 0;
      model.factors.push_back(converted<Result>(std::move(factor)));
    }
  }
  put_in_standard_form(model, raw.weights, ranking, raw.norms, fit);
  for (const std::size_t mode : options.frozen) {
    if (has_unit_columns<Result>(options.init[mode]))
      model.factors[mode] = converted<Result>(options.init[mode]);
  }
  // That a fit has lost to the mean says all that there is to say.
  model.warnings = !raw.warnings.empty() ? raw.warnings
                                         : warnings_about(raw.weights, raw.congruences, ranking,
                                                          raw.trace, options, raw.data_norm);
  model.settings = std::move(raw.trace.settings);
  for (const auto& [name, numbers] : raw.learnt) {
    std::vector<double> ranked;
    for (const std::size_t r : ranking) ranked.push_back(numbers[r]);
    if (is_likelihood(options.loss) && name.starts_with("penalty/"))
      std::ranges::copy(ranked, std::back_inserter(model.data.prior_strengths));
    model.settings[name] = std::move(ranked);
  }
  model.fit = raw.fit;
  model.history = std::move(raw.trace.history);
  model.iterations = model.history.size();
  model.stop_reason = raw.trace.stop_reason;
  if (is_likelihood(options.loss)) model.log_likelihood = model.history.back();
  return model;
}

template void weigh(RawModel<float>&, const std::vector<Matrix<double>>&);
template void weigh(RawModel<double>&, const std::vector<Matrix<double>>&);
template CpModel<float> in_standard_form(RawModel<float>, const Fit&);
template CpModel<float> in_standard_form(RawModel<double>, const Fit&);
template CpModel<double> in_standard_form(RawModel<float>, const Fit&);
template CpModel<double> in_standard_form(RawModel<double>, const Fit&);

}  // namespace modeweave::detail
