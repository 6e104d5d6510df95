// Chi and Kolda's multiplicative updates. Factors are never normalised: each step divides by the
// other modes' column sums instead. The updates stop at poor local maxima, so when they slow down,
// further attempts merge two components and split another, or failing that blur them all. The best
// attempt is then polished.
//
// Bernoulli's step differs in one way: a slice's sum of the other modes' rows counts each cell by
// its chance of a zero. That mean chance comes from a sample, once an iteration.
#include <cmath>

#include "core/converted.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/method.hpp"
#include "models/cp/odds_sampler.hpp"
#include "models/cp/poisson_escapes.hpp"
#include "models/cp/standard_form.hpp"
#include "models/cp/start.hpp"

namespace modeweave::detail {
namespace {

constexpr int kInnerSteps = 10;
// A mode is done once a step moves less than this share of the count between components.
constexpr double kSettled = 1e-7;
constexpr double kRevival = 1e-3;
// For an iteration with momentum.
constexpr int kSweeps = 2;
constexpr double kMomentum = 0.9;
constexpr double kBoldRevival = 0.03;
// An attempt ends at a step of this much for each event, and has failed unless it gains ten steps.
constexpr double kAttemptTol = 1e-4;
// It ends sooner if this many more steps like its last would not catch up with the best.
constexpr double kCatchUpSteps = 5;
constexpr std::uint64_t kSplitsInARow = 3;
constexpr std::uint64_t kLastIterations = 5;

template <class T>
class Poisson final : public CpMethod<T> {
  MODEWEAVE_USE_CP_METHOD;

 public:
  Poisson(Engine<T>& engine, const Fit& fit) : Base(engine, fit), column_sums_(shape_.size()) {
    this->restart_momentum(fresh_momentum());
    if (fit.options.loss == Loss::bernoulli)
      zeros_ = std::make_unique<OddsSampler>(fit.count(*fit.cells), fit.threads);
  }

  void start() override {
    std::vector<Matrix<double>> given;
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      Matrix<T> factor = starting_factor<T>(mode, shape_[mode], fit_);
      if (mode == free_[0])
        scale_columns(factor.data(), factor.rows(), rank_, relative_starting_weights(fit_));
      set_factor(mode, factor.view());
      if (zeros_) given.push_back(converted<double>(std::move(factor)));
    }
    log_likelihood(std::move(given));
  }

  // With momentum, one step for each mode in turn gains more than ten steps for one. An iteration
  // still has several of each, since judging it costs as much as a few.
  void update(std::size_t mode) override {
    if (!this->extrapolates()) {
      for (int step = 0; step < kInnerSteps; ++step) {
        multiply(mode, step == 1 ? kRevival : 0);
        if (step == 0) continue;
        engine_.settle();
        if (moved_ < kSettled * stored_.values) break;
      }
      return;
    }
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (const std::size_t next : free_) {
        if (const std::optional<std::size_t> last = this->lagging_mode(next)) {
          this->extrapolate(*last, Extrapolation::Path::geometric, column_sums_[*last],
                            ColumnSize::sum, [this, own = *last](UpdateSummary summary) {
                              column_sums_[own] = std::move(summary.totals);
                            });
        }
        multiply(next, kBoldRevival);
      }
    }
  }

  // While it searches, this gives the best so far.
  double end_iteration(std::span<const double> history) override {
    const double found = log_likelihood();
    momentum_.judge(found);
    if (!is_searching()) return found;
    const std::uint64_t done = history.size() + 1;
    const double step = least_step(std::max(fit_.options.tol, kAttemptTol));
    const double gain = std::abs(found - std::exchange(search_.previous, found));
    const bool settled = gain < step || found + kCatchUpSteps * gain < search_.best;
    const bool out_of_time = done + kLastIterations >= fit_.options.max_iters;
    if (!settled && !out_of_time) return std::max(found, search_.best);

    search_.failures = found > search_.best + 10 * step ? 0 : search_.failures + 1;
    if (found > search_.best) {
      search_.best = found;
      best_.clear();
      for (std::size_t mode = 0; mode < column_sums_.size(); ++mode)
        best_.push_back(converted<double>(this->take_factor(mode)));
    }
    std::vector<Matrix<double>> next = best_;
    const std::uint64_t splits = std::min<std::uint64_t>(kSplitsInARow, rank_ - 1);
    if (out_of_time || search_.failures > splits) {
      search_.ended_at = done;
      best_.clear();
    } else if (search_.failures == splits) {
      blur(next, fit_.seed() + done);
    } else {
      merge_and_split(next, search_.failures, fit_.seed() + done, fit_.threads);
    }
    set_factors(std::move(next));
    return search_.best;
  }

  [[nodiscard]] std::optional<StopReason> reason_to_stop(std::span<const double> history,
                                                         double tol) const override {
    if (is_searching() || history.size() == search_.ended_at) return std::nullopt;
    return stop_at_change(history, tol > 0 ? least_step(tol) : 0);
  }

  void restore_model(SavedModel saved) override {
    Base::restore_model(std::move(saved));
    log_likelihood();
  }

  void keep_state(SavedState& state) override {
    this->keep_momentum(state);
    state.keep(&stored_);
    state.keep(&search_);
    for (std::vector<double>& sums : column_sums_) state.keep(sums.data(), rank_);
    state.keep_resized(best_);
    if (!zeros_) return;
    state.keep(&sampling_);
    state.keep_resized(zeros_->zero_shares);
    set_boosts();
  }

  void migrate(ByteCursor& state) override {
    state.take(4, sizeof(double));
    search_ = state.next<Search>();
    SavedModel saved = this->unweighted_model();
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      saved.factors.push_back(this->template stored_factor<double>(state, mode));
      state.take(rank_, sizeof(double));
      if (search_.ended_at == 0 && std::isfinite(search_.best))
        best_.push_back(this->template stored_factor<double>(state, mode));
    }
    restore_model(std::move(saved));
  }

  [[nodiscard]] double merit(std::span<const double> history) const override {
    return history.back();
  }

  [[nodiscard]] double noise_variance() const override { return values_.scale; }

  void wind_up(std::vector<double>& history) override {
    // A checkpoint that is resumed with fewer iterations can end in the middle of an attempt.
    if (!best_.empty() && is_searching() && search_.previous < search_.best) {
      set_factors(std::exchange(best_, {}));
      history.back() = log_likelihood();
    }
  }

  [[nodiscard]] RawModel<T> finish(Trace trace) override {
    double squares = 0;  // Of the model's expected values.
    if (zeros_) {
      mix_in_popularity();
      sample_zeros();
      stored_ = engine_.loss_sum({Loss::bernoulli, values_.scale}, nullptr);
      squares = zeros_->sum([&](double m) { return std::pow(values_.scale * m / (1 + m), 2); }).sum;
    }
    RawModel<T> model = this->take_model(std::move(trace));
    const std::vector<Matrix<double>> grams = grams_of(model.factors, fit_.threads);
    weigh(model, grams);
    if (!zeros_) squares = sum_of(gram_without(grams, grams.size()));
    const double residual = values_.squared_norm - 2 * stored_.products + squares;
    this->set_fit(model, 1 - std::sqrt(std::max(residual, 0.0) / values_.squared_norm));
    return model;
  }

 private:
  struct Search {
    double best = -HUGE_VAL;
    double previous = -HUGE_VAL;  // This attempt's last iteration.
    std::uint64_t failures = 0;
    std::uint64_t ended_at = 0;
  };

  struct Sampling {
    std::uint64_t draws = 0;
    double standard_error = 0;  // Of the log-likelihood.
  };

  // A smaller change than a sample's error says nothing.
  [[nodiscard]] double least_step(double tol) const {
    return std::max(tol * events(), sampling_.standard_error);
  }

  [[nodiscard]] bool is_searching() const {
    const CpOptions& options = fit_.options;
    return search_.ended_at == 0 && fit_.stage.narrow_iterations == 0 && rank_ > 1 &&
           options.tol > 0 && options.frozen.empty() && options.max_iters > 2 * kLastIterations;
  }

  static Momentum fresh_momentum() { return Momentum(kMomentum, kMomentum); }

  void multiply(std::size_t mode, double revival) {
    std::vector<double> others = sums_without(mode);
    others.resize(2 * rank_);
    for (std::size_t r = 0; r < rank_; ++r)
      MultiplicativeStep::set_column(rank_, r, others[r], others.data());
    const MultiplicativeStep rule{rank_, revival, others.data(), zeros_ != nullptr};
    const auto sums = [this](std::size_t other) { return column_sums_[other]; };
    engine_.update_later(mode, rule, nullptr, {sums}, [this, mode](const UpdateSummary& summary) {
      column_sums_[mode].assign(summary.totals.data(), &summary.totals[rank_]);
      const std::vector<double> weights = sums_without(mode);
      moved_ = std::inner_product(weights.begin(), weights.end(), &summary.totals[rank_], 0.0);
    });
  }

  double log_likelihood(std::vector<Matrix<double>> given = {}) {
    stored_ = engine_.loss_sum({Loss::poisson, values_.scale}, nullptr);
    const double logarithms = stored_.model_values / values_.scale - stored_.loss;  // Of x log m.
    if (zeros_) return logarithms - sample_zeros(std::move(given));
    const std::vector<double> counts = sums_without(column_sums_.size());
    return logarithms - std::accumulate(counts.begin(), counts.end(), 0.0) / values_.scale;
  }

  // Gives the sum of log(1 + m) over all cells. Factors that were just set are given, since only
  // some engines keep the rows of empty slices.
  double sample_zeros(std::vector<Matrix<double>> factors = {}) {
    for (std::size_t mode = factors.size(); mode < shape_.size(); ++mode) {
      Matrix<T> factor = this->take_factor(mode);
      engine_.set_factor(mode, factor.view(), Moment::mean);
      factors.push_back(converted<double>(std::move(factor)));
    }
    scale_columns(factors[0].data(), shape_[0], rank_, std::vector(rank_, 1 / values_.scale));
    zeros_->draw(factors, fit_.seed() + sampling_.draws++);
    set_boosts();
    const auto all = zeros_->sum([](double odds) { return std::log1p(odds); });
    sampling_.standard_error = all.standard_error;
    return all.sum;
  }

  // Most cells have odds of zero at the maximum, which would leave new links among them unranked.
  void mix_in_popularity() {
    constexpr double kShare = 1e-4;
    for (const std::size_t mode : free_) {
      if (std::ranges::count(fit_.options.constraints, mode, &Constraint::mode) != 0) continue;
      Matrix<T> factor = this->take_factor(mode);
      const std::vector<double> sums = column_sums(factor.view());
      for (std::size_t i = 0; i < factor.rows(); ++i) {
        double popularity = 0.5 / events();
        for (std::size_t r = 0; r < rank_; ++r)
          popularity += sums[r] > 0 ? factor(i, r) / sums[r] / static_cast<double>(rank_) : 0;
        for (std::size_t r = 0; r < rank_; ++r)
          factor(i, r) = static_cast<T>(std::lerp(factor(i, r), popularity * sums[r], kShare));
      }
      set_factor(mode, factor.view());
      for (const double sum : sums)
        absent_rows_[mode].push_back(static_cast<T>(kShare * 0.5 / events() * sum));
    }
  }

  [[nodiscard]] std::vector<T> absent_row(std::size_t mode) const override {
    return absent_rows_[mode];
  }

  void set_boosts() {
    for (const std::size_t mode : free_) {
      Matrix<T> boosts = converted<T>(zeros_->zero_shares.at(mode).view().transposed());
      for (T& boost : std::span(boosts.data(), boosts.rows() * rank_)) boost = 1 / boost;
      engine_.set_factor(mode, boosts.view(), Moment::boost);
    }
  }

  [[nodiscard]] double events() const { return stored_.values / values_.scale; }

  void set_factor(std::size_t mode, MatrixView<T> factor) override {
    column_sums_[mode] = column_sums(factor);
    engine_.set_factor(mode, factor, Moment::mean);
  }

  void set_factors(std::vector<Matrix<double>> factors) {
    for (std::size_t mode = 0; mode < factors.size(); ++mode)
      set_factor(mode, converted<T>(factors[mode].view()).view());
    if (zeros_) {
      // The components may have changed places.
      zeros_->zero_shares.clear();
      sample_zeros(factors);
      sample_zeros(std::move(factors));
    }
    search_.previous = -HUGE_VAL;
    this->restart_momentum(fresh_momentum());
  }

  [[nodiscard]] std::vector<double> sums_without(std::size_t skipped) const {
    std::vector<double> product(rank_, 1);
    for (std::size_t mode = 0; mode < column_sums_.size(); ++mode) {
      for (std::size_t r = 0; mode != skipped && r < rank_; ++r)
        product[r] *= column_sums_[mode][r];
    }
    return product;
  }

  std::vector<std::vector<double>> column_sums_;
  double moved_ = 0;  // How much of the count the last step moved between components.
  LossSums stored_{};
  Search search_;
  std::vector<Matrix<double>> best_;
  std::unique_ptr<OddsSampler> zeros_;
  Sampling sampling_;
  std::array<std::vector<T>, kMaxOrder> absent_rows_;
};

}  // namespace

template <class T>
std::unique_ptr<CpMethod<T>> make_poisson(Engine<T>& engine, const Fit& fit) {
  return std::make_unique<Poisson<T>>(engine, fit);
}
MODEWEAVE_INSTANTIATE_METHOD(make_poisson);

}  // namespace modeweave::detail
