#include "models/cp/observed_model.hpp"

#include <cmath>

#include "core/converted.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/predict.hpp"
#include "models/cp/pruning.hpp"
#include "models/cp/spectral_start.hpp"
#include "models/cp/standard_form.hpp"
#include "models/cp/start.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {
namespace {

// As shares of the values' mean square.
constexpr double kFirstNoise = 0.01;
constexpr double kLeastNoise = 1e-16;
// What a lenient start multiplies the noise by.
constexpr double kLeniency = 1e-3;
// Of the mean squared error.
constexpr double kDeadShare = 1e-4;

}  // namespace

template <class T>
ObservedModel<T>::ObservedModel(Engine<T>& engine, const Fit& fit)
    : Base(engine, fit),
      gauge_(fit, values_.scale),
      mean_square_(gauge_.of_values(*fit.cells)),
      penalties_(scaled_penalties(fit, values_.scale, free_.size())),
      estimates_{std::vector<ColumnPrior>(shape_.size() * rank_),
                 std::vector<double>(shape_.size() * rank_, 1), kFirstNoise * mean_square_,
                 mean_square_},
      backup_(estimates_) {
  train_on(nullptr);
}

template <class T>
void ObservedModel<T>::train_on(const Bitif* part) {
  part_ = part;
  part_count_ = fit_.count(training());
  part_mean_square_ = part != nullptr ? gauge_.of_values(*part) : mean_square_;
}

template <class T>
void ObservedModel<T>::start() {
  std::vector<double> weights = starting_weights(fit_);
  const bool from_data = fit_.options.init.empty() && !fit_.options.nonnegative &&
                         std::ranges::all_of(fit_.options.constraints, allows_both_signs) &&
                         fit_.stage.start < 2;
  for (double& weight : weights)
    weight =
        weight > 0 ? weight * values_.scale : weight_for(mean_square_ / static_cast<double>(rank_));
  for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
    Matrix<double> factor = from_data ? leading_columns(training(), mode, rank_, fit_.seed())
                                      : starting_factor<double>(mode, shape_[mode], fit_);
    std::vector<double> sizes;
    for (std::size_t r = 0; r < rank_; ++r) sizes.push_back(size_column(mode, r, weights[r]));
    scale_columns(factor.data(), factor.rows(), rank_, sizes);
    engine_.set_factor(mode, converted<T>(std::move(factor)).view(), Moment::mean);
  }
}

template <class T>
std::vector<std::size_t> ObservedModel<T>::dead_components() const {
  std::vector<std::size_t> dead;
  for (std::size_t r = 0; r < rank_; ++r) {
    double size = 1;
    for (std::size_t mode = 0; mode < shape_.size(); ++mode)
      size *= estimates_.sizes[mode * rank_ + r];
    if (size * size < kDeadShare * estimates_.error) dead.push_back(r);
  }
  return dead;
}

template <class T>
void ObservedModel<T>::start_again(std::vector<std::size_t> components, std::uint64_t seed) {
  CpModel<double> model;
  model.weights.assign(rank_, 1 / values_.scale);
  for (std::size_t mode = 0; mode < shape_.size(); ++mode)
    model.factors.push_back(converted<double>(this->take_factor(mode)));
  if (components.empty()) {
    const Columns all(gram_without(grams_of(model.factors, fit_.threads), shape_.size()));
    components = {Pruning(all.norms, all.cosines).cheapest().first};
  }
  const Bitif residuals = residuals_of(training(), model.view(), fit_.threads);
  const double weight = weight_for(estimates_.error);
  for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
    const Matrix<double> columns = leading_columns(residuals, mode, components.size(), seed);
    Matrix<T> means = converted<T>(std::move(model.factors[mode]));
    Matrix<T> variances = engine_.take_factor(mode, Moment::variance, nullptr);
    for (std::size_t c = 0; const std::size_t r : components) {
      const double size = size_column(mode, r, weight);
      for (std::size_t i = 0; i < columns.rows(); ++i) {
        const double number =
            is_nonnegative(fit_.options, mode) ? std::abs(columns(i, c)) : columns(i, c);
        means(i, r) = static_cast<T>(number * size);
        variances(i, r) = 0;
      }
      ++c;
    }
    engine_.set_factor(mode, means.view(), Moment::mean);
    engine_.set_factor(mode, variances.view(), Moment::variance);
  }
  this->restart_momentum();
}

template <class T>
double ObservedModel<T>::weight_for(double mean_square) const {
  return std::sqrt(mean_square * cells_in(shape_));
}

template <class T>
Matrix<double> ObservedModel<T>::leading_columns(const Bitif& data, std::size_t mode,
                                                 std::size_t count, std::uint64_t seed) const {
  const CpOptions options{.seed = seed};
  Matrix<double> columns =
      starting_factor<double>(mode, shape_[mode], {count, options, fit_.threads, fit_.team});
  // The first update does not read its own mode's start.
  if (mode != free_[0])
    turn_to_leading_subspace(data, values_.scale, gauge_.clipping(estimates_.error), mode, columns,
                             fit_);
  return columns;
}

template <class T>
double ObservedModel<T>::size_column(std::size_t mode, std::size_t r, double weight) {
  const double size =
      fit_.is_frozen(mode) ? 1 : std::pow(weight, 1 / static_cast<double>(free_.size()));
  estimates_.priors[mode * rank_ + r] = {0, size * size / shape_[mode]};
  return size;
}

template <class T>
void ObservedModel<T>::update(std::size_t mode) {
  // Keeps a stiffness within float32's range.
  constexpr double kStiffest = sizeof(T) == 4 ? 1e30 : HUGE_VAL;
  // On noisy data it would only hasten the fitting of noise.
  const bool is_close = 1 - std::sqrt(estimates_.error / mean_square_) > kCloseFit;
  if (!is_close || overfits()) this->restart_momentum();
  if (const std::optional<std::size_t> last = this->lagging_mode(mode)) {
    const double* const sizes = &estimates_.sizes[*last * rank_];
    this->extrapolate(*last, this->bounded_path(*last), {sizes, rank_},
                      ColumnSize::root_mean_square);
  }
  const bool learns = learns_penalty(fit_.options);
  const double noise = (is_lenient() ? kLeniency
                        : learns     ? 1
                                     : 0) *
                       gauge_.temperature(estimates_.noise, estimates_.error);
  ColumnPrior* const priors = &estimates_.priors[mode * rank_];
  Matrix<double> coefficients(3, rank_);
  for (std::size_t r = 0; r < rank_; ++r) {
    coefficients(0, r) = priors[r].mean;
    coefficients(1, r) =
        learns ? std::min(noise / priors[r].variance, kStiffest) : penalties_[r].l2;
    coefficients(2, r) = penalties_[r].l1;
  }
  const PosteriorStep rule{rank_,
                           gauge_.loss(estimates_.error),
                           noise,
                           is_nonnegative(fit_.options, mode),
                           fit_.options.l1 != 0,
                           coefficients.data()};
  engine_.update_later(mode, rule, part_, {}, [=, this](const UpdateSummary& summary) {
    const std::vector<double>& totals = summary.totals;
    uncertainty_ = totals.back();
    for (std::size_t r = 0; r < rank_; ++r)
      estimates_.sizes[mode * rank_ + r] =
          column_size(ColumnSize::root_mean_square, rank_, r, nullptr, totals.data());
    for (std::size_t r = 0; learns && r < rank_; ++r)
      priors[r] = ColumnPrior::of(totals[r], totals[rank_ + r], totals[2 * rank_]);
  });
}

// A robust loss's width is not known until the noise is.
template <class T>
void ObservedModel<T>::expect_error_on(const Bitif& part) {
  if (const LossFunction loss = gauge_.clipping(estimates_.error); loss.width == 0)
    engine_.expect_loss_sum(loss, &part);
}

template <class T>
double ObservedModel<T>::learn_noise() {
  const double error =
      gauge_.mean_square(engine_.loss_sum(gauge_.clipping(estimates_.error), part_), part_count_);
  const double least = kLeastNoise * mean_square_;
  estimates_.error = std::max(error, least);
  estimates_.noise = std::max(error + uncertainty_ / part_count_, least);
  const double fit = 1 - std::sqrt(error / part_mean_square_);
  momentum_.judge(fit);
  return fit;
}

template <class T>
double ObservedModel<T>::error_on(const Bitif& part) {
  const Bitif* const named = &part == fit_.cells ? nullptr : &part;
  return gauge_.settled([&](LossFunction loss) { return engine_.loss_sum(loss, named); },
                        fit_.count(part), estimates_.error);
}

template <class T>
void ObservedModel<T>::back_up() {
  engine_.back_up();
  backup_ = estimates_;
}

template <class T>
void ObservedModel<T>::swap_with_backup() {
  engine_.swap_with_backup();
  std::swap(estimates_, backup_);
}

template <class T>
void ObservedModel<T>::set_factor(std::size_t mode, MatrixView<T> factor) {
  engine_.set_factor(mode, factor, Moment::mean);
  const std::vector<double> sums = column_sums(factor);
  const Matrix<double> gram = gram_of(factor, fit_.threads);
  for (std::size_t r = 0; learns_penalty(fit_.options) && r < rank_; ++r)
    estimates_.priors[mode * rank_ + r] = ColumnPrior::of(sums[r], gram(r, r), shape_[mode]);
}

template <class T>
std::vector<T> ObservedModel<T>::absent_row(std::size_t mode) const {
  std::vector<T> row;
  for (std::size_t r = 0; r < rank_; ++r)
    row.push_back(static_cast<T>(estimates_.priors[mode * rank_ + r].mean));
  return row;
}

template <class T>
void ObservedModel<T>::keep_state(SavedState& state) {
  state.keep(estimates_.priors.data(), estimates_.priors.size());
  state.keep(estimates_.sizes.data(), estimates_.sizes.size());
  state.keep(&estimates_.noise);
  state.keep(&estimates_.error);
  for (const std::size_t mode : free_) state.keep_factor(engine_, mode, rank_, Moment::variance);
}

// Level by level, version 1 has padded rows of the means, the variances, the priors' means and the
// priors' variances. The last row begins with the noise.
template <class T>
void ObservedModel<T>::migrate(ByteCursor& state) {
  const std::size_t stride = padded_stride<double>(rank_);
  for (const Level& level : fit_.cells->levels) {
    for (const Moment moment : {Moment::mean, Moment::variance}) {
      const std::vector<double> rows = state.next<double>(level.rows() * stride);
      Matrix<double> factor = unpad_rows(rows.data(), rank_, level, fit_.threads);
      engine_.set_factor(level.mode, converted<T>(std::move(factor)).view(), moment);
    }
    const std::vector<double> priors = state.next<double>(2 * stride);
    for (std::size_t r = 0; r < rank_; ++r)
      estimates_.priors[level.mode * rank_ + r] = {priors[r], priors[stride + r]};
  }
  estimates_.noise = state.next<double>(stride)[0];
}

template <class T>
RawModel<T> ObservedModel<T>::finish(Trace trace) {
  const double squares = engine_.loss_sum({}, nullptr).squared_errors;
  const LossFunction loss = gauge_.loss(estimates_.error);
  const double error = loss.width != 0 ? error_on(*fit_.cells) : 0;
  RawModel<T> model = this->take_model(std::move(trace));
  weigh(model, grams_of(model.factors, fit_.threads));
  this->set_fit(model, 1 - std::sqrt(squares / values_.squared_norm));
  if (loss.width != 0) {
    model.width = fit_.options.huber_delta.value_or(loss.width / values_.scale);
    model.noise = std::sqrt(std::max(error, 1e-24 * mean_square_)) / values_.scale;
  }
  return model;
}

template class ObservedModel<float>;
template class ObservedModel<double>;

}  // namespace modeweave::detail
