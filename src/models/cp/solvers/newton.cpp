// Generalized CP (Hong, Kolda and Duersch), by a damped Newton step for each row in turn. Over
// factors of 0 or more, and for a likelihood's loss f, it minimises
//
//   the sum over the stored cells of f(x, m), plus a penalty.
//
// If other cells are unknown, the penalty is a gamma prior on each column, which is learnt with it.
#include "core/converted.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/least_squares.hpp"
#include "models/cp/solvers/solver.hpp"
#include "models/cp/standard_form.hpp"
#include "models/cp/start.hpp"
#include "objective/column_prior.hpp"

namespace modeweave::detail {
namespace {

constexpr double kLeastDamping = 0.1;
constexpr double kMostDamping = 0.7;
// A plain iteration has overshot if it raises the deviance by this fraction.
constexpr double kOvershoot = 1e-3;

// Of all the processes' stored values, at the engine's scale.
struct ValueSummary {
  double count = 0;
  double mean = 0;
  double least_loss = 0;     // Of a model that is exact.
  double null_deviance = 0;  // Of a model that is constant.

  ValueSummary(const Fit& fit, const Bitif& cells, LossFunction loss) : count(fit.count(cells)) {
    const auto sum = [&](const auto& term) {
      const long double own = parallel_sum(cells.blocks(), 64, fit.threads, [&](std::size_t b) {
        double values[kBlockRoom];
        const BlockReader block = cells.block(b);
        block.values(loss.delta, values);
        return std::transform_reduce(values, values + block.count(), 0.0, std::plus{}, term);
      });
      return fit.team.sum(static_cast<double>(own));
    };
    mean = sum(std::identity{}) / count;
    least_loss = with_loss_rule(loss.kind, [&, one = loss.delta](auto rule) {
      return sum(
          [=](double x) { return x == 0 ? 0 : rule.value(x, rule.model_value(x, one), one); });
    });
    // Each of these losses is linear in the value.
    const double constant = loss.model_value(mean);
    const double null_loss = std::lerp(loss.terms(0, constant).loss,
                                       loss.terms(loss.delta, constant).loss, mean / loss.delta);
    null_deviance = std::max(2 * (count * null_loss - least_loss), 1e-14 * count);
  }
};

// Each slice's mean over the whole one, with one more cell at that.
std::vector<std::vector<double>> relative_means(const Fit& fit, const Bitif& cells, double mean) {
  std::vector<std::vector<double>> sums;  // And then the counts.
  for (const Index dimension : cells.shape) sums.emplace_back(2 * std::size_t{dimension});
  Batch batch;
  for (std::size_t block = 0; block < cells.blocks(); ++block) {
    cells.read_entries(block, batch);
    for (std::size_t m = 0; m < sums.size(); ++m) {
      for (std::size_t i = 0; i < batch.count; ++i) {
        sums[m][batch.index[m][i]] += batch.value[i];
        ++sums[m][cells.shape[m] + batch.index[m][i]];
      }
    }
  }
  for (std::size_t m = 0; m < sums.size(); ++m) {
    fit.team.sum(sums[m]);
    for (std::size_t i = 0; i < cells.shape[m]; ++i)
      sums[m][i] = (sums[m][i] / mean + 1) / (sums[m][cells.shape[m] + i] + 1);
  }
  return sums;
}

template <class T>
class Newton final : public StoredCellSolver<T> {
  MODEWEAVE_INHERIT(StoredCellSolver);

 public:
  Newton(Engine<T>& engine, const Fit& fit)
      : Base(engine, fit),
        loss_{fit.options.loss, values_.scale},
        data_(fit, *fit.cells, loss_),
        held_out_(data_),
        penalties_(scaled_penalties(fit, values_.scale, free_.size())),
        priors_(shape_.size() * rank_),
        progress_{.deviance = data_.null_deviance} {
    // Those are for a loss that grows with the square of the scale.
    for (Penalties& own : penalties_)
      own = {own.l1 / values_.scale / values_.scale, own.l2 / values_.scale / values_.scale};
    // Where a one is certain, the odds would grow for ever.
    if (loss_.kind == Loss::bernoulli && fit.options.tol > 0 && !fit.options.reg &&
        fit.options.frozen.empty())
      std::ranges::fill(penalties_, Penalties{0, kLeastChanceOfZero});
  }

  void train_on(const SplitTensor* split) override {
    if (split == this->split_) return;
    Base::train_on(split);
    const double before = std::exchange(data_, {fit_, this->training(), loss_}).count;
    progress_.deviance *= data_.count / before;
    if (split != nullptr) held_out_ = {fit_, split->held_out, loss_};
  }

  void start() override {
    // A step can only triple a number, so none starts at zero.
    const std::vector<double> given = starting_weights(fit_);
    const auto means = relative_means(fit_, this->training(), data_.mean / values_.scale);
    const LargeMean level = loss_.kind == Loss::bernoulli
                                ? LargeMean{}
                                : large_mean(fit_, this->training(), values_.scale);
    std::vector<Matrix<double>> factors;
    std::vector<double> sizes(rank_, 1);  // Each component's mean.
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      Matrix<double>& factor =
          factors.emplace_back(starting_factor<double>(mode, shape_[mode], fit_));
      for (std::size_t i = 0; !fit_.is_frozen(mode) && i < factor.rows() * rank_; ++i) {
        factor.data()[i] += kEvenFraction / std::sqrt(shape_[mode]);
        if (!fit_.is_given(mode)) factor.data()[i] *= means[mode][i / rank_];
        if (level && i % rank_ == 0) factor.data()[i] = 1;
      }
      for (std::size_t r = 0; const double sum : column_sums(factor.view()))
        sizes[r++] *= sum / shape_[mode];
    }
    const double constant = std::min(loss_.model_value(data_.mean), 100 * data_.mean);
    for (std::size_t r = 0; r < rank_; ++r) {
      const double part = !level   ? constant / static_cast<double>(rank_)
                          : r == 0 ? level.mean - level.deviation
                                   : level.deviation / static_cast<double>(rank_ - 1);
      const double weight = given[r] > 0   ? given[r] * values_.scale
                            : sizes[r] > 0 ? part / sizes[r]
                                           : 1;
      sizes[r] = std::pow(weight, 1 / static_cast<double>(free_.size()));
    }
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      if (!fit_.is_frozen(mode)) scale_columns(factors[mode].data(), shape_[mode], rank_, sizes);
      set_factor(mode, converted<T>(std::move(factors[mode])).view());
    }
    if (fit_.prior) fit_.prior->copy_to(&priors_[free_[0] * rank_], values_.scale);
  }

  void update(std::size_t mode) override {
    if (const std::optional<std::size_t> last = this->lagging_mode(mode)) {
      std::vector<double> sizes;
      for (std::size_t r = 0; r < rank_; ++r) sizes.push_back(priors_[*last * rank_ + r].mean);
      this->extrapolate(*last, Extrapolation::Path::positive, sizes, ColumnSize::mean);
    }
    const bool learns = learns_penalty(fit_.options);
    const double noise = learns ? noise_variance() : 0;
    ColumnPrior* const priors = &priors_[mode * rank_];
    Matrix<double> coefficients(3, rank_);
    for (std::size_t r = 0; r < rank_; ++r) {
      coefficients(0, r) = learns ? priors[r].mean : 0;
      coefficients(1, r) = learns ? noise * shape_of(priors[r]) : penalties_[r].l2;
      coefficients(2, r) = penalties_[r].l1;
    }
    const PosteriorStep rule{
        rank_, loss_, noise, true, false, coefficients.data(), progress_.damping};
    engine_.update_later(mode, rule, this->part(), {},
                         [this, priors](const UpdateSummary& summary) {
                           const std::vector<double>& totals = summary.totals;
                           for (std::size_t r = 0; !fit_.prior && r < rank_; ++r)
                             priors[r] = learnt_prior(priors[r], totals, r);
                         });
  }

  Iterate end_iteration() override {
    const Bitif* const held_out = this->split_ != nullptr ? &this->split_->held_out : nullptr;
    if (held_out != nullptr) engine_.expect_loss_sum(loss_, held_out);
    const double loss = engine_.loss_sum(loss_, this->part()).loss;
    if (!std::isfinite(loss))
      refuse("the values span too many powers of ten for this loss and dtype");
    const double before = std::exchange(progress_.deviance, deviance_at(-loss));
    const bool was_plain = !this->extrapolates_ || momentum_.step() == 0;
    if (progress_.deviance <= (1 + kOvershoot) * before) {
      progress_.damping = std::max(0.9 * progress_.damping, kLeastDamping);
    } else if (was_plain) {
      progress_.damping = std::midpoint(progress_.damping, kMostDamping);
    }
    momentum_.judge(loss);
    Iterate found = this->iterate_at(fit_at(-loss));
    found.reported = -loss;
    found.is_exact = false;
    if (held_out != nullptr)
      found.held_out =
          std::max(engine_.loss_sum(loss_, held_out).loss - held_out_.least_loss, 0.0) /
          held_out_.count;
    return found;
  }

  // The mean deviance stands for it, as in a quasi-likelihood, so the prior fades on exact data.
  [[nodiscard]] double noise_variance() const override {
    if (fit_.options.loss == Loss::bernoulli) return 1;
    if (fit_.prior) return std::pow(fit_.prior->noise, 2);
    const double unknowns =
        std::accumulate(shape_.begin(), shape_.end(), 0.0) * static_cast<double>(rank_);
    return progress_.deviance / std::max(data_.count - unknowns, data_.count / 4);
  }

  [[nodiscard]] RawModel<T> finish() override {
    const double squares = engine_.loss_sum(loss_, nullptr).squared_errors;
    RawModel<T> model = this->take_model();
    weigh(model, grams_of(model.factors, fit_.threads));
    for (std::size_t i = 0; learns_penalty(fit_.options) && i < priors_.size(); ++i)
      model.learnt[concat("penalty/", i / rank_)].push_back(noise_variance() *
                                                            shape_of(priors_[i]));
    this->set_fit(model, 1 - std::sqrt(squares / values_.squared_norm));
    if (traits_of(loss_.kind).has_dispersion)
      model.noise = std::sqrt(std::max(progress_.deviance / data_.count, 1e-16));
    return model;
  }

 private:
  struct Progress {
    double deviance = 0;
    double damping = kLeastDamping;
  };

  void serialize_estimates(const Archive& archive) override {
    archive("deviance", progress_.deviance);
    archive("damping", progress_.damping);
    archive("priors", priors_);
  }

  // A column's own mean is its prior's, or else each update would shrink it.
  [[nodiscard]] ColumnPrior prior_of(double sum, double squares, double rows) const {
    const double mean = sum / rows;
    if (!is_conjugate_) return {mean, ColumnPrior::of(sum, squares, rows).variance};
    return {mean, std::max(squares / rows - mean * mean, 1e-12 * mean * mean + 1e-100)};
  }
  // Where rows are alike, the moments shrink the variance only slowly. MacKay's update, which
  // counts the rows that the data determine, has the same fixed point and reaches it far sooner.
  // A prediction stops long before that, and would only lose components that had yet to grow.
  [[nodiscard]] ColumnPrior learnt_prior(ColumnPrior last, std::span<const double> totals,
                                         std::size_t r) const {
    const double rows = totals[2 * rank_];
    const ColumnPrior whole = prior_of(totals[r], totals[rank_ + r], rows);
    const ColumnPrior means = prior_of(totals[r], totals[2 * rank_ + 1 + r], rows);
    const double determined = 1 - (whole.variance - means.variance) / last.variance;
    if (!is_conjugate_ || !fit_.converges || determined * whole.variance <= means.variance)
      return whole;
    return {whole.mean, means.variance / determined};
  }
  // Of a gamma distribution with those moments. It is conjugate to counts, and nearly to odds. For
  // any other loss, a shape past 1 would push a number that should be zero well above it.
  [[nodiscard]] double shape_of(const ColumnPrior& prior) const {
    return std::min(prior.mean * prior.mean / prior.variance, is_conjugate_ ? HUGE_VAL : 1);
  }

  [[nodiscard]] double deviance_at(double log_likelihood) const {
    return std::max(-2 * (log_likelihood + data_.least_loss), 0.0);
  }
  // As the fit of least squares is to its sums of squares.
  [[nodiscard]] double fit_at(double log_likelihood) const {
    return 1 - std::sqrt(deviance_at(log_likelihood) / data_.null_deviance);
  }

  void set_factor(std::size_t mode, MatrixView<T> factor) override {
    engine_.set_factor(mode, factor, Moment::mean);
    const std::vector<double> sums = column_sums(factor);
    const Matrix<double> gram = gram_of(factor, fit_.threads);
    for (std::size_t r = 0; r < rank_; ++r)
      priors_[mode * rank_ + r] = prior_of(sums[r], gram(r, r), shape_[mode]);
  }

  [[nodiscard]] std::vector<T> absent_row(std::size_t mode) const override {
    std::vector<T> row;
    for (std::size_t r = 0; learns_penalty(fit_.options) && r < rank_; ++r)
      row.push_back(static_cast<T>(priors_[mode * rank_ + r].mean));
    return row;
  }

  LossFunction loss_;
  bool is_conjugate_ = !traits_of(loss_.kind).has_dispersion;
  ValueSummary data_;  // Of the cells that it fits.
  ValueSummary held_out_;
  std::vector<Penalties> penalties_;
  std::vector<ColumnPrior> priors_;  // Mode by mode.
  Progress progress_;
};

}  // namespace

MODEWEAVE_SOLVER(make_newton, Newton);

}  // namespace modeweave::detail
