// Normalising a factor would take a second pass over it. So the engine's columns keep norms near
// 1 rather than exactly 1, and the small matrices here make up the difference.
#include <bit>
#include <cmath>
#include <limits>

#include "core/converted.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/large_cells.hpp"
#include "models/cp/least_squares.hpp"
#include "models/cp/method.hpp"
#include "models/cp/start.hpp"

namespace modeweave::detail {
namespace {

std::vector<double> over_norms(std::vector<double> weights, const std::vector<double>& norms,
                               double scale) {
  for (std::size_t r = 0; r < weights.size(); ++r)
    weights[r] = norms[r] > 0 ? weights[r] / norms[r] / scale : 0;
  return weights;
}

template <class T>
class Als final : public CpMethod<T> {
  MODEWEAVE_USE_CP_METHOD;

 public:
  Als(Engine<T>& engine, const Fit& fit)
      : Base(engine, fit),
        columns_(shape_.size(), Columns(Matrix<double>(rank_, rank_, 0))),
        weights_(rank_, std::sqrt(values_.squared_norm)) {}

  void start() override {
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      // The first update does not read its own mode's start.
      if (mode != free_[0]) set_factor(mode, starting_factor<T>(mode, shape_[mode], fit_).view());
    }
  }

  void update(std::size_t mode) override {
    if (std::exchange(is_dominated_, 0) != 0) start_around_largest();
    if (std::exchange(looks_at_cells_, 0) != 0) take_up_large_cells();
    if (const std::optional<std::size_t> last = this->lagging_mode(mode)) {
      this->extrapolate(*last, Extrapolation::Path::straight, columns_[*last].norms,
                        ColumnSize::norm, [this, own = *last](UpdateSummary summary) {
                          columns_[own] = Columns(std::move(summary.gram));
                        });
    }
    solve(mode);
  }

  double end_iteration(std::span<const double> history) override {
    engine_.settle();
    Columns all = product_without(columns_.size());
    scale_sides(all.cosines, weights_, weights_);
    const double fit =
        fit_of(engine_, over_norms(weights_, all.norms, 1), all.cosines, inner_product_);
    momentum_.judge(fit);
    const bool is_first = history.empty() && this->extrapolates() && fit_.options.init.empty();
    is_dominated_ = is_first && rank_ > 1 && fit > kDominatedFit && fit < 1 - 1e-6 ? 1 : 0;
    const std::size_t done = history.size() + 1;
    const double tol = fit_.options.tol;
    const bool slows = done > 2 && std::abs(fit - history[done - 2]) < tol &&
                       std::abs(history[done - 2] - history[done - 3]) >= tol;
    looks_at_cells_ =
        (slows || (done % 3 == 0 && std::has_single_bit(done / 3))) && may_move_components() ? 1
                                                                                             : 0;
    return fit;
  }

  [[nodiscard]] bool needs_float64(std::span<const double> history) const override {
    return history.back() > kNarrowFit ||
           std::ranges::max(weights_) > kNarrowWeight * std::sqrt(values_.squared_norm);
  }

  [[nodiscard]] SavedModel save_model() override {
    SavedModel saved = Base::save_model();
    saved.weights = over_norms(weights_, product_without(shape_.size()).norms, values_.scale);
    return saved;
  }

  void restore_model(SavedModel saved) override {
    const std::vector<double> weights = saved.weights;
    std::ranges::fill(saved.weights, 1 / values_.scale);
    Base::restore_model(std::move(saved));
    const std::vector<double> norms = product_without(shape_.size()).norms;
    for (std::size_t r = 0; r < rank_; ++r) weights_[r] = weights[r] * values_.scale * norms[r];
  }

  void keep_state(SavedState& state) override {
    this->keep_momentum(state);
    state.keep(&is_dominated_);
    state.keep(&looks_at_cells_);
    state.keep(weights_.data(), rank_);
    for (Columns& columns : columns_) {
      state.keep(columns.norms.data(), rank_);
      state.keep(columns.cosines.data(), rank_ * rank_);
    }
  }

  void migrate(ByteCursor& state) override {
    SavedModel saved{state.next<double>(rank_), {}};
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      saved.factors.push_back(this->template stored_factor<T>(state, mode));
      saved.weights =
          over_norms(saved.weights, state.next<double>(rank_), mode == 0 ? values_.scale : 1);
      state.take(rank_ * rank_, sizeof(double));
    }
    this->restore_model(std::move(saved));
  }

  [[nodiscard]] RawModel<T> finish(Trace trace) override {
    RawModel<T> model = this->take_model(std::move(trace));
    for (const Columns& columns : columns_) model.norms.push_back(columns.norms);
    model.congruences = product_without(shape_.size()).cosines;
    for (const double weight : weights_) model.weights.push_back(weight / values_.scale);
    return model;
  }

 private:
  static constexpr double kEpsilon = std::numeric_limits<T>::epsilon();
  static constexpr double kDominatedFit = 0.9;

  void set_factor(std::size_t mode, MatrixView<T> factor) override {
    columns_[mode] = Columns(gram_of(factor, fit_.threads));
    engine_.set_factor(mode, factor, Moment::mean);
  }

  // What a solve multiplies the rows and the columns of its matrix by.
  struct Scales {
    std::vector<double> before, after;
  };

  [[nodiscard]] double least_weight() const {
    return std::sqrt(values_.squared_norm) * std::sqrt(kEpsilon);
  }

  [[nodiscard]] Scales scales_for(std::size_t mode) const {
    Scales scales{norms_without(mode), weights_};
    for (double& norm : scales.before) norm = norm > 0 ? 1 / norm : 0;
    for (double& weight : scales.after) weight = LinearSolve::column_scale(weight, least_weight());
    return scales;
  }

  void solve(std::size_t mode) {
    std::vector<Matrix<double>> steps =
        least_squares_steps(product_without(mode).cosines, kEpsilon);
    if (steps.size() > 1 && engine_.is_behind()) {
      engine_.settle();
      steps = least_squares_steps(product_without(mode).cosines, kEpsilon);
    }
    const Scales scales = scales_for(mode);
    scale_sides(steps.front(), scales.before, std::vector<double>(rank_, 1));
    scale_sides(steps.back(), std::vector<double>(rank_, 1), scales.after);
    std::vector<double> coefficients;
    for (const Matrix<double>& step : steps)
      coefficients.insert(coefficients.end(), step.data(), step.data() + rank_ * rank_);
    const auto gram = [this](std::size_t other) {
      Matrix<double> own = columns_[other].cosines;
      scale_sides(own, columns_[other].norms, columns_[other].norms);
      return std::vector(own.data(), own.data() + rank_ * rank_);
    };
    const auto weights = [this] {
      std::vector<double> numbers = weights_;
      numbers.push_back(least_weight());
      return numbers;
    };
    engine_.update_later(
        mode, LinearSolve{rank_, steps.size(), coefficients.data()}, nullptr, {gram, weights},
        [this, mode](UpdateSummary summary) { receive_solve(mode, std::move(summary)); });
  }

  void receive_solve(std::size_t mode, UpdateSummary summary) {
    const auto [before, after] = scales_for(mode);
    columns_[mode] = Columns(std::move(summary.gram));
    inner_product_ = 0;
    for (std::size_t r = 0; r < rank_; ++r) {
      weights_[r] = columns_[mode].norms[r] / after[r];
      inner_product_ += summary.totals[r] * before[r] / after[r];
    }
  }

  // If one sweep fits this well, the data is mostly one component, such as a large mean. Every
  // column then chases it, and two that share it never part. So one column settles on it alone, and
  // the others start again on what is left.
  void start_around_largest() {
    const auto largest =
        static_cast<std::size_t>(std::ranges::max_element(weights_) - weights_.begin());
    std::vector<double> kept(rank_);
    kept[largest] = 1;
    for (const std::size_t mode : free_) {
      Matrix<T> factor = this->take_factor(mode);
      scale_columns(factor.data(), factor.rows(), rank_, kept);
      set_factor(mode, factor.view());
    }
    for (std::size_t step = 0; step < 2 * free_.size(); ++step) solve(free_[step % free_.size()]);
    const std::vector<Matrix<double>> fresh = signed_start(shape_, rank_, fit_.seed());
    for (const std::size_t mode : free_) {
      Matrix<T> factor = converted<T>(fresh[mode].view());
      const Matrix<T> settled = this->take_factor(mode);
      for (std::size_t i = 0; i < factor.rows(); ++i) factor(i, largest) = settled(i, largest);
      set_factor(mode, factor.view());
    }
    std::ranges::fill(weights_, weights_[largest]);
    this->restart_momentum();
  }

  // In a dense tensor, a lone large cell is more likely an outlier than a pattern.
  [[nodiscard]] bool may_move_components() const {
    constexpr double kMostStored = 0.01;
    return this->extrapolates() && fit_.options.init.empty() && fit_.cells != nullptr &&
           fit_.count(*fit_.cells) < kMostStored * cells_in(shape_);
  }

  void take_up_large_cells() {
    std::vector<double> weights = weights_;
    for (double& weight : weights) weight /= values_.scale;
    Pruning pruning(std::move(weights), product_without(shape_.size()).cosines);
    std::vector<LargeCell> cells = large_cells(fit_, pruning.cheapest().second);
    if (cells.empty()) return;
    SavedModel model = save_model();
    if (!move_to_large_cells(model, std::move(pruning), std::move(cells))) return;
    restore_model(std::move(model));
    this->restart_momentum();
  }

  [[nodiscard]] std::vector<double> norms_without(std::size_t skipped) const {
    std::vector<double> norms(rank_, 1);
    for (std::size_t mode = 0; mode < columns_.size(); ++mode) {
      for (std::size_t r = 0; mode != skipped && r < rank_; ++r)
        norms[r] *= columns_[mode].norms[r];
    }
    return norms;
  }

  // The columns of the other modes' Khatri-Rao product.
  [[nodiscard]] Columns product_without(std::size_t skipped) const {
    Columns product;
    product.norms = norms_without(skipped);
    product.cosines = Matrix<double>(rank_, rank_, 1);
    for (std::size_t mode = 0; mode < columns_.size(); ++mode) {
      if (mode == skipped) continue;
      const double* cosines = columns_[mode].cosines.data();
      for (std::size_t i = 0; i < rank_ * rank_; ++i) product.cosines.data()[i] *= cosines[i];
    }
    return product;
  }

  std::uint64_t is_dominated_ = 0;
  std::uint64_t looks_at_cells_ = 0;
  std::vector<Columns> columns_;
  std::vector<double> weights_;  // For columns of unit norm.
  double inner_product_ = 0;     // Of the tensor and the model.
};

}  // namespace

template <class T>
std::unique_ptr<CpMethod<T>> make_als(Engine<T>& engine, const Fit& fit) {
  return std::make_unique<Als<T>>(engine, fit);
}
MODEWEAVE_INSTANTIATE_METHOD(make_als);

}  // namespace modeweave::detail
