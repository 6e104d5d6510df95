// Hierarchical ALS (Cichocki and Phan). Over factors A that may be bounded at zero, it minimises
//
//   |X - M|^2 / 2 + reg |A|^2 / 2 + l1 sum |A|.
//
// The factors hold the model's whole size, spread evenly over the free modes.
#include "models/cp/arguments.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/least_squares.hpp"
#include "models/cp/solvers/solver.hpp"
#include "models/cp/standard_form.hpp"
#include "models/cp/start.hpp"

namespace modeweave::detail {
namespace {

template <class T>
class Hals final : public EngineSolver<T> {
  MODEWEAVE_INHERIT(EngineSolver);

 public:
  using Base::Base;

  void start() override {
    for (std::size_t mode = 0; mode < shape_.size(); ++mode)
      set_factor(mode, starting_factor<T>(mode, shape_[mode], fit_).view());
    size_to_data();
    const std::vector<Penalties> wanted = std::exchange(penalties_, std::vector<Penalties>(rank_));
    // A random start hardly overlaps sparse data, so a penalty would wipe it out at once.
    for (int round = 0; is_penalised(fit_.options) && !fit_.is_given(free_[0]) && round < 3;
         ++round) {
      for (const std::size_t mode : free_) descend(mode);
      engine_.synchronize();
      balance([&](std::size_t mode, std::size_t r) { return std::sqrt(grams_[mode](r, r)); }, 1);
    }
    penalties_ = wanted;
  }

  void update(std::size_t mode) override {
    if (const std::optional<std::size_t> last = this->lagging_mode(mode)) {
      this->extrapolate(
          *last, this->bounded_path(*last), norms_from(grams_[*last]), ColumnSize::norm,
          [this, own = *last](UpdateSummary summary) { keep(own, std::move(summary)); });
    }
    descend(mode);
  }

  Iterate end_iteration() override {
    engine_.synchronize();
    double penalty = 0;  // Over half of the tensor's squared norm.
    if (is_penalised(fit_.options)) {
      // Balancing makes it less, but by little.
      for (const std::size_t mode : free_) {
        for (std::size_t r = 0; r < rank_; ++r)
          penalty += (2 * penalties_[r].l1 * absolute_sums_[mode][r] +
                      penalties_[r].l2 * grams_[mode](r, r)) /
                     values_.squared_norm;
      }
      balance(
          [&](std::size_t mode, std::size_t r) {
            return penalties_[r].l1 * absolute_sums_[mode][r] +
                   penalties_[r].l2 * grams_[mode](r, r);
          },
          fit_.options.reg.value_or(0) > 0 ? 2 : 1);
    }
    last_fit_ = fit_of(engine_, std::vector<double>(rank_, 1), gram_without(grams_, grams_.size()),
                       inner_product_);
    Iterate found = this->iterate_at(last_fit_);
    found.objective = std::pow(1 - last_fit_, 2) + penalty;
    found.is_exact &= penalty == 0;
    momentum_.judge(found.objective);
    return found;
  }

  [[nodiscard]] Columns components() override {
    Columns all(gram_without(grams_, grams_.size()));
    for (double& norm : all.norms) norm /= values_.scale;
    return all;
  }

  [[nodiscard]] std::vector<Columns> columns() override {
    engine_.synchronize();
    std::vector<Columns> all;
    for (const Matrix<double>& gram : grams_) all.emplace_back(gram);
    return all;
  }

  void drop(const ModeOrder& components) override {
    this->restart_momentum();
    std::vector<double> scales(rank_, 1);
    for (const std::size_t r : components) scales[r] = 0;
    for (const std::size_t mode : free_) rescale(mode, scales);
  }

  [[nodiscard]] double noise_variance() const override {
    return std::pow(1 - last_fit_, 2) * values_.squared_norm / cells_in(shape_);
  }

  [[nodiscard]] RawModel<T> finish() override {
    RawModel<T> model = this->take_model();
    this->set_fit(model, last_fit_);
    weigh(model, grams_);
    return model;
  }

 private:
  void serialize_estimates(const Archive& archive) override {
    archive("fit", last_fit_);
    archive.cache().each("gram", grams_);
  }

  void set_factor(std::size_t mode, MatrixView<T> factor) override {
    grams_[mode] = gram_of(factor, fit_.threads);
    engine_.set_factor(mode, factor, Moment::mean);
  }

  void descend(std::size_t mode) {
    const Matrix<double> others = gram_without(grams_, mode);
    Matrix<double> coefficients(rank_ + 2, rank_);
    for (std::size_t r = 0; r < rank_; ++r) {
      ProximalStep::set_column<T>(
          rank_, r, [&](std::size_t s) { return others(r, s); }, penalties_[r].l1, penalties_[r].l2,
          coefficients.data());
    }
    const auto gram = [this](std::size_t other) {
      return std::vector(grams_[other].data(), grams_[other].data() + rank_ * rank_);
    };
    const auto penalties = [this] {
      std::vector<double> numbers;
      for (const Penalties& own : penalties_) numbers.insert(numbers.end(), {own.l1, own.l2});
      return numbers;
    };
    const ProximalStep rule{rank_, shape_[mode] > 4096 ? 5U : 20U,
                            is_nonnegative(fit_.options, mode), coefficients.data()};
    engine_.update_later(
        mode, rule, nullptr, {gram, penalties}, [this, mode](UpdateSummary summary) {
          inner_product_ = std::accumulate(summary.totals.begin() + std::ssize(penalties_),
                                           summary.totals.end(), 0.0);
          keep(mode, std::move(summary));
        });
  }

  void keep(std::size_t mode, UpdateSummary summary) {
    grams_[mode] = std::move(summary.gram);
    absolute_sums_[mode] = std::move(summary.totals);
  }

  void size_to_data() {
    std::vector<double> weights = relative_starting_weights(fit_);
    // With no sweeps, the step only measures.
    const Matrix<double> unused(rank_ + 2, rank_, 0);
    const std::vector<double> totals =
        engine_.update(free_[0], ProximalStep{rank_, 0, false, unused.data()}, nullptr).totals;
    const double overlap = std::inner_product(weights.begin(), weights.end(), &totals[rank_], 0.0);
    Matrix<double> gram = gram_without(grams_, shape_.size());
    scale_sides(gram, weights, weights);
    const double size = std::max(std::abs(overlap) / sum_of(gram), 1e-20);
    for (double& weight : weights)
      weight = std::pow(weight * size, 1 / static_cast<double>(free_.size()));
    for (const std::size_t mode : free_) rescale(mode, weights);
  }

  // Moves size between a component's modes towards equal costs, which grow as this power of size.
  template <class Cost>
  void balance(const Cost& cost, double power) {
    std::vector<double> mean_logs(rank_);
    for (const std::size_t mode : free_) {
      for (std::size_t r = 0; r < rank_; ++r)
        mean_logs[r] += std::log(cost(mode, r)) / static_cast<double>(free_.size());
    }
    for (const std::size_t mode : free_) {
      std::vector<double> scales(rank_, 1);
      for (std::size_t r = 0; r < rank_; ++r) {
        if (std::isfinite(mean_logs[r]))
          scales[r] = std::exp((mean_logs[r] - std::log(cost(mode, r))) / power);
      }
      rescale(mode, scales);
    }
  }

  void rescale(std::size_t mode, std::span<const double> scales) {
    engine_.update(mode, Rescale{rank_, scales.data()}, nullptr);
    scale_sides(grams_[mode], scales, scales);
  }

  std::vector<Penalties> penalties_ = scaled_penalties(fit_, values_.scale, free_.size());
  std::vector<Matrix<double>> grams_ = decltype(grams_)(shape_.size());
  std::vector<std::vector<double>> absolute_sums_ = decltype(absolute_sums_)(shape_.size());
  double inner_product_ = 0;
  double last_fit_ = 0;
};

}  // namespace

MODEWEAVE_SOLVER(make_hals, Hals);

}  // namespace modeweave::detail
