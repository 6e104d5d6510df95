// Mean-field variational Bayes on the stored cells, after Zhao, Zhang and Cichocki. Every number a
// of a factor has a mean and a variance, and each step lowers the expectation of
//
//   the sum over those cells of f(x - m) / noise + the sum of (a - prior mean)^2 / (2 prior
//   variance),
//
// less their entropy. f is half the square, or Huber's loss, which reweights each cell. Each
// column's prior, and the noise, are learnt too. So the penalty fades on exact data, and prunes
// components that would fit noise. A given penalty takes the prior's place, and there are then no
// variances.
#include "models/cp/arguments.hpp"
#include "models/cp/least_squares.hpp"
#include "models/cp/predict.hpp"
#include "models/cp/solvers/annealing.hpp"
#include "models/cp/solvers/robust_scale.hpp"
#include "models/cp/solvers/solver.hpp"
#include "models/cp/spectral_start.hpp"
#include "models/cp/standard_form.hpp"
#include "models/cp/start.hpp"
#include "solve/heuristics.hpp"

namespace modeweave::detail {
namespace {

// As a fraction of the values' mean square.
constexpr double kFirstNoise = 0.01;
// What the start with a weak penalty multiplies the noise by.
constexpr double kWeakening = 1e-3;
// Of the mean squared error.
constexpr double kDeadFraction = 1e-4;
// Past this fit, what slows a fit is its conditioning, and not the noise.
constexpr double kCloseFit = 0.95;

template <class T>
class Variational final : public StoredCellSolver<T> {
  MODEWEAVE_INHERIT(StoredCellSolver);
  using Base::split_;

 public:
  Variational(Engine<T>& engine, const Fit& fit) : Base(engine, fit) { train_on(nullptr); }

  void train_on(const SplitTensor* split) override {
    split_ = split;
    training_count_ = fit_.count(this->training());
    training_mean_square_ = split != nullptr ? robust_scale_.of_values(split->kept) : mean_square_;
  }

  void start() override {
    std::vector<double> weights = starting_weights(fit_);
    const bool from_data = fit_.options.init.empty() && !fit_.options.nonnegative &&
                           std::ranges::all_of(fit_.options.constraints, allows_both_signs) &&
                           fit_.start < 2 && is_on("spectral_start");
    const LargeMean level =
        from_data ? LargeMean{} : large_mean(fit_, this->training(), values_.scale);
    if (level) noise_ = kFirstNoise * (error_ = level.deviation * level.deviation);
    for (double& weight : weights)
      weight =
          weight > 0 ? weight * values_.scale : weight_for(error_ / static_cast<double>(rank_));
    if (level) weights[0] = weight_for(std::pow(std::abs(level.mean) - level.deviation, 2));
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      Matrix<double> factor = from_data
                                  ? leading_columns(this->training(), mode, rank_, fit_.seed())
                                  : starting_factor<double>(mode, shape_[mode], fit_);
      for (std::size_t i = 0; level && i < factor.rows(); ++i)
        factor(i, 0) = 1 / std::sqrt(shape_[mode]);
      std::vector<double> sizes;
      for (std::size_t r = 0; r < rank_; ++r) sizes.push_back(size_column(mode, r, weights[r]));
      scale_columns(factor.data(), factor.rows(), rank_, sizes);
      engine_.set_factor(mode, converted<T>(std::move(factor)).view(), Moment::mean);
    }
    // A good start would be pruned if its small components were taken for noise.
    if (learns_ && !fit_.options.init.empty() && fit_.options.tol > 0) {
      const double error = engine_.loss_sum({}, this->part()).squared_errors / training_count_;
      noise_ = std::clamp(error, 1e-16 * mean_square_, noise_);
    }
    if (anneals_) estimate_curvatures();
    if (!fit_.prior) return;
    fit_.prior->copy_to(&priors_[free_[0] * rank_], values_.scale);
    noise_ = std::max(std::pow(fit_.prior->noise * values_.scale, 2), 1e-24);
  }

  bool start_by_annealing() override {
    if (!anneals_) return false;
    start();
    annealing_.heat();
    for (std::size_t left = 2 * fit_.options.max_iters; left > 0 && !annealing_.has_cooled();
         --left) {
      if (fit_.options.check_interrupt) fit_.options.check_interrupt();
      for (const std::size_t mode : free_) update(mode);
      if (end_iteration().is_exact) break;
    }
    return true;
  }

  void update(std::size_t mode) override {
    // On noisy data, or once held-out errors are twice the others, it would only hasten
    // overfitting.
    const bool is_close = 1 - std::sqrt(error_ / mean_square_) > kCloseFit;
    if (!fit_.converges && (!is_close || least_held_out_ > 4 * error_)) this->restart_momentum();
    if (const std::optional<std::size_t> last = this->lagging_mode(mode)) {
      const std::vector<double> ones(rank_, 1);
      this->extrapolate(*last, this->bounded_path(*last),
                        {anneals_ ? ones.data() : &sizes_[*last * rank_], rank_},
                        anneals_ ? ColumnSize::one : ColumnSize::root_mean_square);
    }
    ColumnPrior* const priors = &priors_[mode * rank_];
    Matrix<double> coefficients(4, rank_);
    for (std::size_t r = 0; r < rank_; ++r) {
      coefficients(0, r) = priors[r].mean;
      coefficients(1, r) = has_prior_ ? prior_precision(priors[r]) : penalties_[r].l2;
      coefficients(2, r) = penalties_[r].l1;
      coefficients(3, r) = annealing_.weight() * curvatures_[mode * rank_ + r];
    }
    const PosteriorStep rule{rank_,
                             robust_scale_.loss(error_),
                             learns_ ? temperature() : 0,
                             is_nonnegative(fit_.options, mode),
                             fit_.options.l1 != 0,
                             coefficients.data(),
                             0,
                             anneals_};
    engine_.update_later(mode, rule, this->part(), {}, [=, this](const UpdateSummary& summary) {
      const std::vector<double>& totals = summary.totals;
      uncertainty_ = totals.back();
      for (std::size_t r = 0; r < rank_; ++r) {
        sizes_[mode * rank_ + r] =
            column_size(ColumnSize::root_mean_square, rank_, r, nullptr, totals.data());
        if (learns_) priors[r] = ColumnPrior::of(totals[r], totals[rank_ + r], totals[2 * rank_]);
      }
    });
  }

  Iterate end_iteration() override {
    const LossFunction loss = robust_scale_.clipping(error_);
    // A robust loss's delta is not known until the noise is.
    if (split_ != nullptr && loss.delta == 0) engine_.expect_loss_sum(loss, &split_->held_out);
    const double error =
        robust_scale_.mean_square(engine_.loss_sum(loss, this->part()), training_count_);
    error_ = std::max(error, 1e-16 * mean_square_);
    if (!fit_.prior)
      noise_ = std::max(error + uncertainty_ / training_count_, 1e-16 * mean_square_);
    Iterate found = this->iterate_at(1 - std::sqrt(error / training_mean_square_));
    if (anneals_) {
      // The errors' scale is clipped further out than a given delta, so it is not the loss.
      const double sum = fit_.options.huber_delta
                             ? engine_.loss_sum(robust_scale_.loss(error_), this->part()).loss
                             : error * training_count_;
      annealing_.judge(found.objective = sum / training_count_);
      estimate_curvatures();
    }
    momentum_.judge(found.objective);
    found.needs_float64 = found.fit > kCloseFit;
    // With more unknowns than cells, or with a weak penalty, a close fit may be one of the noise.
    double unknowns = 1;
    for (const Index dimension : shape_) unknowns += dimension - 1;
    found.is_exact =
        1 - found.fit < kExactError && unknowns * static_cast<double>(rank_) <= training_count_;
    if (has_weak_penalty_ && !found.is_exact) found.objective = HUGE_VAL;
    if (split_ == nullptr) return found;
    found.held_out = error_on(&split_->held_out);
    least_held_out_ =
        least_held_out_ > 0 ? std::min(least_held_out_, found.held_out) : found.held_out;
    return found;
  }

  [[nodiscard]] std::vector<std::size_t> dead_components() const override {
    std::vector<std::size_t> dead;
    for (std::size_t r = 0; r < rank_; ++r) {
      double size = 1;
      for (std::size_t mode = 0; mode < shape_.size(); ++mode) size *= sizes_[mode * rank_ + r];
      if (size * size < kDeadFraction * error_) dead.push_back(r);
    }
    return dead;
  }

  void restart(const std::vector<std::size_t>& components, std::uint64_t seed) override {
    CpModel<double> model;
    model.weights.assign(rank_, 1 / values_.scale);
    for (std::size_t mode = 0; mode < shape_.size(); ++mode)
      model.factors.push_back(converted<double>(this->take_factor(mode)));
    const Bitif residuals = residuals_of(this->training(), model.view(), fit_.threads);
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      const Matrix<double> columns = leading_columns(residuals, mode, components.size(), seed);
      Matrix<T> means = converted<T>(std::move(model.factors[mode]));
      Matrix<T> variances = engine_.take_factor(mode, Moment::variance, nullptr);
      const bool is_bounded = is_nonnegative(fit_.options, mode);
      for (std::size_t c = 0; const std::size_t r : components) {
        const double size = size_column(mode, r, weight_for(error_));
        for (std::size_t i = 0; i < columns.rows(); ++i) {
          means(i, r) =
              static_cast<T>((is_bounded ? std::abs(columns(i, c)) : columns(i, c)) * size);
          variances(i, r) = 0;
        }
        ++c;
      }
      engine_.set_factor(mode, means.view(), Moment::mean);
      engine_.set_factor(mode, variances.view(), Moment::variance);
    }
    this->restart_momentum();
  }

  void serialize(const Archive& archive) override {
    Base::serialize(archive);
    for (const std::size_t mode : free_)
      archive.factor("variance", engine_, mode, rank_, Moment::variance);
  }

  [[nodiscard]] double noise_variance() const override {
    return robust_scale_.temperature(error_, error_);
  }

  [[nodiscard]] RawModel<T> finish() override {
    const double squares = engine_.loss_sum({}, nullptr).squared_errors;
    const LossFunction loss = robust_scale_.loss(error_);
    const double error = loss.delta != 0 ? error_on(nullptr) : 0;
    RawModel<T> model = this->take_model();
    weigh(model, grams_of(model.factors, fit_.threads));
    this->set_fit(model, 1 - std::sqrt(squares / values_.squared_norm));
    if (loss.delta != 0) {
      model.delta = fit_.options.huber_delta.value_or(loss.delta / values_.scale);
      model.noise = std::sqrt(std::max(error, 1e-24 * mean_square_)) / values_.scale;
    }
    // On a factor of unit columns.
    for (std::size_t i = 0; learns_ && i < priors_.size(); ++i) {
      const double norm = model.norms[i / rank_][i % rank_] / values_.scale;
      model.learnt[concat("penalty/", i / rank_)].push_back(prior_precision(priors_[i]) * norm *
                                                            norm);
    }
    return model;
  }

 private:
  void serialize_estimates(const Archive& archive) override {
    archive("priors", priors_);
    archive("sizes", sizes_);
    archive("noise", noise_);
    archive("error", error_);
    archive("least held-out error", least_held_out_);
    if (!anneals_) return;
    annealing_.serialize(archive.in("annealing"));
    archive("curvatures", curvatures_);
  }

  void set_factor(std::size_t mode, MatrixView<T> factor) override {
    engine_.set_factor(mode, factor, Moment::mean);
    const std::vector<double> sums = column_sums(factor);
    const Matrix<double> gram = gram_of(factor, fit_.threads);
    for (std::size_t r = 0; learns_ && r < rank_; ++r)
      priors_[mode * rank_ + r] = ColumnPrior::of(sums[r], gram(r, r), shape_[mode]);
  }

  [[nodiscard]] std::vector<T> absent_row(std::size_t mode) const override {
    std::vector<T> row;
    for (std::size_t r = 0; r < rank_; ++r)
      row.push_back(static_cast<T>(priors_[mode * rank_ + r].mean));
    return row;
  }

  // Once an iteration, since a device may hold each update's sizes back until then.
  void estimate_curvatures() {
    for (std::size_t i = 0; i < curvatures_.size(); ++i) {
      curvatures_[i] = robust_scale_.temperature(training_count_ / shape_[i / rank_], error_);
      for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
        if (mode != i / rank_) curvatures_[i] *= std::pow(sizes_[mode * rank_ + i % rank_], 2);
      }
    }
  }

  [[nodiscard]] double temperature() const {
    return fit_.prior
               ? noise_
               : (has_weak_penalty_ ? kWeakening : 1) * robust_scale_.temperature(noise_, error_);
  }
  // It must stay within float32's range.
  [[nodiscard]] double prior_precision(const ColumnPrior& prior) const {
    return std::min(temperature() / prior.variance, sizeof(T) == 4 ? 1e30 : HUGE_VAL);
  }

  // The mean square of the errors on a part, or on all cells.
  [[nodiscard]] double error_on(const Bitif* part) {
    return robust_scale_.converged([&](LossFunction loss) { return engine_.loss_sum(loss, part); },
                                   fit_.count(part != nullptr ? *part : *fit_.cells), error_);
  }

  // Of a component whose cells have this mean square.
  [[nodiscard]] double weight_for(double mean_square) const {
    return std::sqrt(mean_square * cells_in(shape_));
  }

  [[nodiscard]] Matrix<double> leading_columns(const Bitif& data, std::size_t mode,
                                               std::size_t count, std::uint64_t seed) const {
    const CpOptions options{.seed = seed};
    Matrix<double> columns =
        starting_factor<double>(mode, shape_[mode], {count, options, fit_.threads, fit_.team});
    // The first update does not read its own mode's start.
    if (mode != free_[0])
      turn_to_leading_subspace(data, values_.scale, robust_scale_.clipping(error_), mode, columns,
                               fit_);
    return columns;
  }

  // Gives a unit column its part of a weight, and a prior to match.
  double size_column(std::size_t mode, std::size_t r, double weight) {
    const double size =
        fit_.is_frozen(mode) ? 1 : std::pow(weight, 1 / static_cast<double>(free_.size()));
    if (anneals_) sizes_[mode * rank_ + r] = size / std::sqrt(shape_[mode]);
    priors_[mode * rank_ + r] = {0, size * size / shape_[mode]};
    return size;
  }

  bool has_prior_ = learns_penalty(fit_.options);
  bool learns_ = has_prior_ && !fit_.prior;
  // One start goes almost without the learnt penalty, which can take few cells for pure noise.
  bool has_weak_penalty_ = learns_ && fit_.start == 1 && is_on("weak_penalty_start");
  RobustScale robust_scale_{fit_, values_.scale};
  double mean_square_ = robust_scale_.of_values(*fit_.cells);  // Of all the values.
  std::vector<Penalties> penalties_ = scaled_penalties(fit_, values_.scale, free_.size());
  double training_count_ = 0;
  double training_mean_square_ = 0;
  std::vector<ColumnPrior> priors_ = decltype(priors_)(shape_.size() * rank_);  // Mode by mode.
  // Of the columns, as roots of their means' mean squares.
  std::vector<double> sizes_ = std::vector<double>(shape_.size() * rank_, 1);
  double noise_ = kFirstNoise * mean_square_;  // A variance.
  double error_ = mean_square_;                // A mean square.
  bool anneals_ = fit_.options.anneals && fit_.converges && !has_prior_ && this->extrapolates_ &&
                  is_on("annealing");
  Annealing annealing_;
  std::vector<double> curvatures_ = sizes_;  // Of an average row's numbers.
  double least_held_out_ = 0;
  double uncertainty_ = 0;  // What the variances add to the expected squared error.
};

}  // namespace

MODEWEAVE_SOLVER(make_variational, Variational);

}  // namespace modeweave::detail
