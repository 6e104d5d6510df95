#include "cp/finish.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/converted.hpp"
#include "core/errors.hpp"
#include "core/threads.hpp"
#include "cp/columns.hpp"

namespace modeweave::detail {
namespace {

constexpr std::size_t kGrain = 4096;

// Each column's sum of signed squares: its squared norm if all is positive.
template <class T>
std::vector<double> leanings(const Matrix<T>& factor, int threads) {
  Matrix<double> sums(ceil_div(factor.rows(), kGrain), factor.cols(), 0);
  parallel_chunks(factor.rows(), kGrain, threads, [&](auto chunk, auto begin, auto end) {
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
  std::vector<std::vector<double>> leaning;
  for (const Matrix<T>& factor : model.factors) leaning.push_back(leanings(factor, fit.threads));
  Matrix<double> multipliers(norms.size(), norms[0].size());
  for (std::size_t r = 0; r < multipliers.cols(); ++r) {
    bool odd = false;
    std::size_t weakest = 0;
    while (fit.is_frozen(weakest)) ++weakest;
    for (std::size_t mode = 0; mode < norms.size(); ++mode) {
      const double inverse = norms[mode][r] > 0 ? 1 / norms[mode][r] : 0;
      leaning[mode][r] = fit.is_frozen(mode) ? 2 : leaning[mode][r] * inverse * inverse;
      multipliers(mode, r) = leaning[mode][r] < 0 ? -inverse : inverse;
      odd ^= leaning[mode][r] < 0;
      // The margin keeps rounding from choosing among columns that lean alike.
      if (std::abs(leaning[mode][r]) < std::abs(leaning[weakest][r]) - 1e-4) weakest = mode;
    }
    if (odd) multipliers(weakest, r) *= -1;
  }
  return multipliers;
}

template <class T>
void put_in_standard_form(CpModel<T>& model, const std::vector<double>& weights,
                          const std::vector<std::vector<double>>& norms, const Fit& fit) {
  const int threads = fit.threads;
  const std::size_t rank = weights.size();
  std::vector<std::size_t> ranking = natural_order(rank);
  std::ranges::stable_sort(ranking, std::greater{}, [&](std::size_t r) { return weights[r]; });
  if (weights[ranking[0]] > std::numeric_limits<T>::max()) {
    refuse("the model's weights overflow ", sizeof(T) == 4 ? "float32" : "float64",
           "; scale the values down");
  }
  for (const std::size_t r : ranking) model.weights.push_back(static_cast<T>(weights[r]));

  const Matrix<double> multipliers = column_multipliers(model, norms, fit);
  for (std::size_t mode = 0; mode < norms.size(); ++mode) {
    Matrix<T>& factor = model.factors[mode];
    parallel_chunks(factor.rows(), kGrain, threads, [&](auto, auto begin, auto end) {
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

}  // namespace

template <class T>
void weigh(RawModel<T>& model, const std::vector<Matrix<double>>& grams, double scale) {
  model.weights.assign(grams[0].rows(), 1);
  for (const Matrix<double>& gram : grams) {
    const std::vector<double>& norms = model.norms.emplace_back(norms_from(gram));
    for (std::size_t r = 0; r < norms.size(); ++r) model.weights[r] *= norms[r];
  }
  for (double& weight : model.weights) weight /= scale;
}

template <class Result, class T>
CpModel<Result> in_standard_form(RawModel<T> raw, std::uint64_t stored_cells, const Fit& fit) {
  CpModel<Result> model;
  for (Matrix<T>& factor : raw.factors) {
    if constexpr (std::is_same_v<T, Result>) {
      model.factors.push_back(std::move(factor));
    } else {
      // Unit columns first, since the raw ones may be out of the result's range.
      std::vector<double>& norms = raw.norms[model.factors.size()];
      for (double& norm : norms) norm = norm > 0 ? 1 / norm : 0;
      scale_columns(factor.data(), factor.rows(), factor.cols(), norms);
      for (double& norm : norms) norm = norm > 0 ? 1 : 0;
      model.factors.push_back(converted<Result>(std::exchange(factor, {}).view()));
    }
  }
  put_in_standard_form(model, raw.weights, raw.norms, fit);
  const CpOptions& options = fit.options;
  const bool poisson = options.loss == Loss::poisson;
  model.fit = raw.fit;
  model.history = std::move(raw.course.history);
  model.iterations = model.history.size();
  model.stop_reason = raw.course.stop_reason;
  model.data = {
      options.loss, options.nonnegative || poisson, options.missing,
      std::max(1 - raw.fit, 1e-12) * raw.data_norm / std::sqrt(static_cast<double>(stored_cells))};
  if (poisson) model.log_likelihood = model.history.back();
  return model;
}

template void weigh(RawModel<float>&, const std::vector<Matrix<double>>&, double);
template void weigh(RawModel<double>&, const std::vector<Matrix<double>>&, double);
template CpModel<float> in_standard_form(RawModel<float>, std::uint64_t, const Fit&);
template CpModel<float> in_standard_form(RawModel<double>, std::uint64_t, const Fit&);
template CpModel<double> in_standard_form(RawModel<float>, std::uint64_t, const Fit&);
template CpModel<double> in_standard_form(RawModel<double>, std::uint64_t, const Fit&);

}  // namespace modeweave::detail
