// Chi and Kolda's multiplicative updates (CP-APR). Over all cells, with factors of 0 or more, they
// minimise the sum of m - x log m for Poisson, or of log(1 + m) - x log m for Bernoulli.
//
// Factors are never normalised: each step divides by the other modes' column sums instead.
// Bernoulli's step differs in one way: a slice's sum of the other modes' rows counts each cell by
// its chance of a zero. That mean chance comes from a sample, once an iteration.
#include "core/converted.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/odds_sampler.hpp"
#include "models/cp/solvers/solver.hpp"
#include "models/cp/standard_form.hpp"
#include "models/cp/start.hpp"

namespace modeweave::detail {
namespace {

// The textbook's steps for a mode end once one moves less than this fraction of the count.
constexpr int kInnerSteps = 10;
constexpr double kSettled = 1e-7;
// A zero that should grow is lifted to this fraction of its row's count, by the textbook and by us.
constexpr double kLift = 1e-3;
constexpr double kBoldLift = 0.03;

template <class T>
class Multiplicative final : public EngineSolver<T> {
  MODEWEAVE_INHERIT(EngineSolver);

 public:
  Multiplicative(Engine<T>& engine, const Fit& fit)
      : Base(engine, fit, Momentum(0.9, 0.9)), column_sums_(shape_.size()) {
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
    if (!this->extrapolates_) {
      for (int step = 0; step < kInnerSteps; ++step) {
        multiply(mode, step == 1 ? kLift : 0);
        if (step == 0) continue;
        engine_.synchronize();
        if (moved_ < kSettled * stored_.values) break;
      }
      return;
    }
    for (int sweep = 0; sweep < 2; ++sweep) {
      for (const std::size_t next : free_) {
        if (const std::optional<std::size_t> last = this->lagging_mode(next)) {
          this->extrapolate(*last, Extrapolation::Path::geometric, column_sums_[*last],
                            ColumnSize::sum, [this, own = *last](UpdateSummary summary) {
                              column_sums_[own] = std::move(summary.totals);
                            });
        }
        multiply(next, kBoldLift);
      }
    }
  }

  Iterate end_iteration() override {
    const double found = log_likelihood();
    momentum_.judge(-found);
    return {.fit = found / events(), .reported = found, .resolution = standard_error_ / events()};
  }

  void set_parameters(CpParameters model) override {
    std::vector<Matrix<double>> given = zeros_ ? model.factors : std::vector<Matrix<double>>();
    Base::set_parameters(std::move(model));
    if (zeros_) {
      // The components may have changed places, and a first sample only guides the next.
      zeros_->zero_shares.clear();
      sample_zeros(given);
    }
    if (zeros_ || events() == 0) log_likelihood(std::move(given));
  }

  [[nodiscard]] double noise_variance() const override { return values_.scale; }

  [[nodiscard]] RawModel<T> finish() override {
    double squares = 0;  // Of the model's expected values.
    if (zeros_) {
      mix_in_popularity();
      sample_zeros();
      stored_ = engine_.loss_sum({Loss::bernoulli, values_.scale}, nullptr);
      squares = zeros_->sum([&](double m) { return std::pow(values_.scale * m / (1 + m), 2); }).sum;
    }
    RawModel<T> model = this->take_model();
    const std::vector<Matrix<double>> grams = grams_of(model.factors, fit_.threads);
    weigh(model, grams);
    if (!zeros_) squares = sum_of(gram_without(grams, grams.size()));
    const double residual = values_.squared_norm - 2 * stored_.products + squares;
    this->set_fit(model, 1 - std::sqrt(std::max(residual, 0.0) / values_.squared_norm));
    return model;
  }

 private:
  void serialize_estimates(const Archive& archive) override {
    const Archive cache = archive.cache();
    cache("sum of values", stored_.values);
    cache("sum of products", stored_.products);
    cache.each("column sums", column_sums_);
    if (!zeros_) return;
    cache("draws", draws_);
    cache.each("zero shares", zeros_->zero_shares);
    set_boosts();
  }

  void multiply(std::size_t mode, double least_fraction) {
    std::vector<double> others = sums_without(mode);
    others.resize(2 * rank_);
    for (std::size_t r = 0; r < rank_; ++r)
      MultiplicativeStep::set_column(rank_, r, others[r], others.data());
    const MultiplicativeStep rule{rank_, least_fraction, others.data(), zeros_ != nullptr};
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
    zeros_->draw(factors, fit_.seed() + draws_++);
    set_boosts();
    const auto all = zeros_->sum([](double odds) { return std::log1p(odds); });
    standard_error_ = all.standard_error;
    return all.sum;
  }

  // Most cells have odds of zero at the maximum, which would leave new links among them unranked.
  void mix_in_popularity() {
    for (const std::size_t mode : free_) {
      if (std::ranges::count(fit_.options.constraints, mode, &Constraint::mode) != 0) continue;
      Matrix<T> factor = this->take_factor(mode);
      const std::vector<double> sums = column_sums(factor.view());
      for (std::size_t i = 0; i < factor.rows(); ++i) {
        double popularity = 0.5 / events();
        for (std::size_t r = 0; r < rank_; ++r)
          popularity += sums[r] > 0 ? factor(i, r) / sums[r] / static_cast<double>(rank_) : 0;
        for (std::size_t r = 0; r < rank_; ++r)
          factor(i, r) =
              static_cast<T>(std::lerp(factor(i, r), popularity * sums[r], kEvenFraction));
      }
      set_factor(mode, factor.view());
      for (const double sum : sums)
        absent_rows_[mode].push_back(static_cast<T>(kEvenFraction * 0.5 / events() * sum));
    }
  }

  [[nodiscard]] std::vector<T> absent_row(std::size_t mode) const override {
    return absent_rows_[mode];
  }

  void set_boosts() {
    const auto least = static_cast<T>(fit_.options.tol > 0 ? kLeastChanceOfZero : 0);
    for (const std::size_t mode : free_) {
      Matrix<T> boosts = converted<T>(zeros_->zero_shares.at(mode).view().transposed());
      for (T& boost : std::span(boosts.data(), boosts.rows() * rank_))
        boost = 1 / std::max(boost, least);
      engine_.set_factor(mode, boosts.view(), Moment::boost);
    }
  }

  [[nodiscard]] double events() const { return stored_.values / values_.scale; }

  void set_factor(std::size_t mode, MatrixView<T> factor) override {
    column_sums_[mode] = column_sums(factor);
    engine_.set_factor(mode, factor, Moment::mean);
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
  std::unique_ptr<OddsSampler> zeros_;
  std::uint64_t draws_ = 0;
  double standard_error_ = 0;  // Of the log-likelihood.
  std::array<std::vector<T>, kMaxOrder> absent_rows_;
};

}  // namespace

MODEWEAVE_SOLVER(make_multiplicative, Multiplicative);

}  // namespace modeweave::detail
