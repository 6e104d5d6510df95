#include "cp/observed_model.hpp"

#include <cmath>

#include "core/blas.hpp"
#include "cp/columns.hpp"
#include "cp/methods.hpp"
#include "cp/residuals.hpp"
#include "cp/row_posterior.hpp"
#include "cp/spectral_start.hpp"
#include "cp/start.hpp"

namespace modeweave::detail {
namespace {

// As shares of the values' mean square.
constexpr double kFirstNoise = 0.01;
constexpr double kLeastNoise = 1e-16;

// The component that the others could best stand in for, given their inner products.
std::size_t most_dispensable(Matrix<double> products) {
  const std::size_t rank = products.rows();
  const double ridge = 1e-9 * std::pow(std::ranges::max(norms_from(products)), 2);
  for (std::size_t r = 0; r < rank; ++r) products(r, r) += ridge;
  if (!invert_positive_definite(products)) return 0;
  const std::vector<double> roots = norms_from(products);
  return static_cast<std::size_t>(std::ranges::max_element(roots) - roots.begin());
}

}  // namespace

ObservedModel::ObservedModel(const SliceBackend& backend, const Bitif& tensor, ValueScale values,
                             const Fit& fit)
    : backend_(backend),
      tensor_(tensor),
      fit_(fit),
      rank_(fit.rank),
      scale_(values.scale),
      mean_square_(values.squared_norm / static_cast<double>(tensor.nnz)),
      free_modes_(tensor.order() - fit.options.frozen.size()),
      learns_(!fit.options.reg && fit.options.l1 == 0),
      penalties_(scaled_penalties(fit.options, scale_, free_modes_)) {
  const std::size_t stride = padded_stride<double>(rank_);
  std::size_t rows = 1;
  double user_rows = 0;
  for (const Level& level : tensor.levels) {
    rows += 2 * (std::size_t{level.rows()} + 1);
    user_rows += level.dimension;
  }
  require_memory((2 * static_cast<double>(rows) + user_rows) * static_cast<double>(8 * stride),
                 concat("factors of rank ", rank_, " for a mode of dimension ",
                        std::ranges::max(tensor.shape)));
  state_.resize(rows * stride);
  double* next = state_.data();
  const auto take = [&](std::size_t count) {
    return Rows<double>{std::exchange(next, next + count * stride), count, stride};
  };
  for (const Level& level : tensor.levels) {
    means_.rows.push_back(take(level.rows()));
    variances_.rows.push_back(take(level.rows()));
    priors_.push_back({take(1).data, take(1).data});
  }
  noise_ = next;
}

void ObservedModel::start(const Bitif& data) {
  std::ranges::fill(state_, 0);
  std::vector<double> weights = starting_weights(fit_);
  const bool from_data = fit_.options.init.empty() && !fit_.options.nonnegative;
  for (double& weight : weights) weight = weight > 0 ? weight * scale_ : typical_weight();
  for (std::size_t l = 0; l < tensor_.order(); ++l) {
    const Level& level = tensor_.levels[l];
    const Matrix<double> factor = from_data
                                      ? leading_columns(data, level.mode, rank_, fit_.options.seed)
                                      : starting_factor<double>(level.mode, level.dimension, fit_);
    set_columns(l, 0, factor, weights);
  }
  *noise_ = kFirstNoise * mean_square_;
}

void ObservedModel::replace_weakest(const Bitif& data, std::uint64_t seed) {
  std::vector<Matrix<double>> grams;
  CpModel<double> model;
  model.weights.assign(rank_, 1 / scale_);
  for (std::size_t mode = 0; mode < tensor_.order(); ++mode)
    grams.push_back(gram_of(model.factors.emplace_back(factor(mode)).view(), fit_.threads));
  const std::size_t weakest = most_dispensable(gram_without(grams, grams.size()));
  const Bitif residuals = residuals_of(data, model.view(), fit_.threads);
  for (std::size_t l = 0; l < tensor_.order(); ++l) {
    Matrix<double> column = leading_columns(residuals, tensor_.levels[l].mode, 1, seed);
    for (std::size_t i = 0; fit_.options.nonnegative && i < column.rows(); ++i)
      column(i, 0) = std::abs(column(i, 0));
    set_columns(l, weakest, column, {typical_weight()});
  }
}

double ObservedModel::typical_weight() const {
  double squares = mean_square_ / static_cast<double>(rank_);
  for (const Index dimension : tensor_.shape) squares *= dimension;
  return std::sqrt(squares);
}

Matrix<double> ObservedModel::leading_columns(const Bitif& data, std::size_t mode,
                                              std::size_t count, std::uint64_t seed) const {
  const CpOptions options{.seed = seed};
  const Index rows = tensor_.shape[mode];
  Matrix<double> columns =
      starting_factor<double>(mode, rows, {count, options, fit_.threads, fit_.team});
  // The first update does not read its own mode's start.
  if (mode != fit_.free_modes(tensor_.shape)[0])
    turn_to_leading_subspace(data, scale_, mode, columns, fit_.threads);
  return columns;
}

void ObservedModel::set_columns(std::size_t l, std::size_t first, const Matrix<double>& columns,
                                const std::vector<double>& weights) {
  const Level& level = tensor_.levels[l];
  const double share = fit_.is_frozen(level.mode) ? 0 : 1 / static_cast<double>(free_modes_);
  std::vector<double> sizes;
  for (std::size_t r = 0; r < columns.cols(); ++r) {
    sizes.push_back(std::pow(weights[r], share));
    priors_[l].means[first + r] = 0;
    priors_[l].variances[first + r] = sizes[r] * sizes[r] / level.dimension;
  }
  for (std::size_t row = 0; row < level.rows(); ++row) {
    for (std::size_t r = 0; r < columns.cols(); ++r) {
      means_.rows[l][row][first + r] = columns(level.index_of(row), r) * sizes[r];
      variances_.rows[l][row][first + r] = 0;
    }
  }
}

void ObservedModel::update(const Bitif& data, std::size_t mode) {
  const std::size_t level = tensor_.level_of(mode);
  const Column columns = priors_[level];
  const double noise = learns_ ? *noise_ : 0;
  RowPrior prior{{columns.means, columns.means + rank_},
                 std::vector(rank_, penalties_.l2),
                 penalties_.l1,
                 fit_.options.nonnegative};
  for (std::size_t r = 0; learns_ && r < rank_; ++r)
    prior.stiffness[r] = noise / columns.variances[r];

  const NormalEquations layout{means_.rows[level].stride};
  // The columns' sums, their expected sums of squares, the rows with data, and the uncertainty.
  const std::size_t size = 2 * rank_ + 2;
  std::vector<std::vector<double>> totals(backend_.slots(), std::vector<double>(size));
  backend_.normal_equations(data, scale_, level, means_, variances_, [&](const SliceBand& band) {
    std::vector<double> total = totals[band.slot];
    std::vector<double> curvature(rank_);
    for (std::size_t i = 0; i < band.sums.count; ++i) {
      double* const equations = band.sums[i];
      double* const mean = means_.rows[level][band.first_row + i];
      double* const variance = variances_.rows[level][band.first_row + i];
      solve_row(equations, layout, prior, mean, curvature.data());
      for (std::size_t r = 0; learns_ && r < rank_; ++r) variance[r] = noise / curvature[r];
      if (equations[layout.observations()] == 0) continue;
      for (std::size_t r = 0; r < rank_; ++r) {
        total[r] += mean[r];
        total[rank_ + r] += mean[r] * mean[r] + variance[r];
        total.back() += equations[layout.spread() + r] * mean[r] * mean[r] +
                        variance[r] * (curvature[r] - prior.stiffness[r]);
      }
      ++total[2 * rank_];
    }
    totals[band.slot] = total;
  });
  for (const std::vector<double>& part : std::span(totals).subspan(1)) {
    for (std::size_t i = 0; i < size; ++i) totals[0][i] += part[i];
  }
  uncertainty_ = totals[0].back();
  if (learns_) set_column_priors(level, totals[0]);
}

// The mean counts one more row, of zeros, so that a short mode's variance cannot collapse.
void ObservedModel::set_column_priors(std::size_t level, const std::vector<double>& totals) {
  const double rows = totals[2 * rank_];
  for (std::size_t r = 0; r < rank_; ++r) {
    const double mean = totals[r] / (rows + 1);
    priors_[level].means[r] = mean;
    priors_[level].variances[r] = std::max((totals[rank_ + r] - mean * totals[r]) / rows, 1e-100);
  }
}

double ObservedModel::learn_noise(const Bitif& data) {
  const double error = squared_error(data);
  *noise_ =
      std::max((error + uncertainty_) / static_cast<double>(data.nnz), kLeastNoise * mean_square_);
  return error;
}

double ObservedModel::squared_error(const Bitif& data) const {
  return backend_.squared_error(data, scale_, means_);
}

Matrix<double> ObservedModel::factor(std::size_t mode) const {
  if (fit_.is_frozen(mode)) return starting_factor<double>(mode, tensor_.shape[mode], fit_);
  const std::size_t l = tensor_.level_of(mode);
  return unpad_rows(means_.rows[l].data, rank_, tensor_.levels[l], fit_.threads, priors_[l].means);
}

Matrix<double> project_observed(const SliceBackend& backend, const Bitif& tensor,
                                const CpView<double>& model, std::size_t mode, int threads) {
  const std::size_t rank = model.weights.size();
  const std::size_t stride = padded_stride<double>(rank);
  const std::size_t target = tensor.level_of(mode);
  const double scale = backend.measure(tensor).scale;
  LevelFactors means;
  LevelFactors variances;
  for (const Level& level : tensor.levels) {
    means.add(level, rank);
    variances.add(level, rank);
    if (level.mode != mode)
      pad_rows(model.factors[level.mode], level, means.rows.back().data, threads);
  }
  std::vector<double> weights(model.weights.begin(), model.weights.end());
  for (double& weight : weights) weight *= scale;
  const Rows<double> weighted = means.rows[target == 0 ? 1 : 0];
  scale_columns(weighted.data, weighted.count, stride, weights);

  const MatrixView<double> known = model.factors[mode];
  const auto rows = static_cast<double>(known.rows);
  RowPrior prior{column_sums(known), {}, 0, model.data.nonnegative};
  for (std::size_t r = 0; r < rank; ++r) {
    const double sum = std::exchange(prior.centre[r], prior.centre[r] / (rows + 1));
    double squares = 0;
    for (std::size_t i = 0; i < known.rows; ++i) squares += known(i, r) * known(i, r);
    const double variance = std::max((squares - prior.centre[r] * sum) / rows, 1e-100);
    prior.stiffness.push_back(std::max(std::pow(model.data.noise * scale, 2), 1e-24) / variance);
  }
  backend.normal_equations(tensor, scale, target, means, variances, [&](const SliceBand& band) {
    std::vector<double> curvature(rank);
    for (std::size_t i = 0; i < band.sums.count; ++i)
      solve_row(band.sums[i], {stride}, prior, means.rows[target][band.first_row + i],
                curvature.data());
  });
  return unpad_rows(means.rows[target].data, rank, tensor.levels[target], threads,
                    prior.centre.data());
}

}  // namespace modeweave::detail
