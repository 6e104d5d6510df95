// Alternating least squares (Carroll and Chang; Harshman). It minimises |X - M|^2.
//
// Normalising a factor would take a second pass over it. So the engine's columns keep norms near
// 1 rather than exactly 1, and the small matrices here make up the difference.
#include "models/cp/least_squares.hpp"
#include "models/cp/solvers/solver.hpp"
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
class Als final : public EngineSolver<T> {
  MODEWEAVE_INHERIT(EngineSolver);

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
    if (const std::optional<std::size_t> last = this->lagging_mode(mode)) {
      this->extrapolate(*last, Extrapolation::Path::straight, columns_[*last].norms,
                        ColumnSize::norm, [this, own = *last](UpdateSummary summary) {
                          columns_[own] = Columns(std::move(summary.gram));
                        });
    }
    solve(mode);
  }

  Iterate end_iteration() override {
    engine_.synchronize();
    Columns all = product_without(columns_.size());
    scale_sides(all.cosines, weights_, weights_);
    fit_so_far_ = fit_of(engine_, over_norms(weights_, all.norms, 1), all.cosines, inner_product_);
    momentum_.judge(-fit_so_far_);
    Iterate found = this->iterate_at(fit_so_far_);
    // Components that are this much larger than the tensor cancel.
    found.needs_float64 |= std::ranges::max(weights_) > 3 * std::sqrt(values_.squared_norm);
    return found;
  }

  [[nodiscard]] CpParameters parameters() override {
    CpParameters model = Base::parameters();
    model.weights = over_norms(weights_, norms_without(shape_.size()), values_.scale);
    return model;
  }

  void set_parameters(CpParameters model) override {
    const std::vector<double> weights =
        std::exchange(model.weights, std::vector(rank_, 1 / values_.scale));
    Base::set_parameters(std::move(model));
    const std::vector<double> norms = norms_without(shape_.size());
    for (std::size_t r = 0; r < rank_; ++r) weights_[r] = weights[r] * values_.scale * norms[r];
  }

  [[nodiscard]] Columns components() override {
    Columns all = product_without(shape_.size());
    for (std::size_t r = 0; r < rank_; ++r) all.norms[r] = weights_[r] / values_.scale;
    return all;
  }

  [[nodiscard]] std::vector<Columns> columns() override {
    engine_.synchronize();
    std::vector<Columns> all = columns_;
    for (Columns& own : all) own.norms.assign(rank_, 1);
    all[0].norms = weights_;
    return all;
  }

  // A solve gives zeros for a column that another mode is said to lack.
  void drop(const ModeOrder& components) override {
    this->restart_momentum();
    for (const std::size_t r : components) {
      dropped_.push_back(r);
      for (Columns& own : columns_) {
        own.norms[r] = 0;
        for (std::size_t s = 0; s < rank_; ++s) own.cosines(r, s) = own.cosines(s, r) = 0;
      }
    }
  }

  [[nodiscard]] RawModel<T> finish() override {
    RawModel<T> model = this->take_model();
    this->set_fit(model, fit_so_far_);
    for (const Columns& columns : columns_) model.norms.push_back(columns.norms);
    model.congruences = product_without(shape_.size()).cosines;
    for (const double weight : weights_) model.weights.push_back(weight / values_.scale);
    return model;
  }

 private:
  static constexpr double kEpsilon = std::numeric_limits<T>::epsilon();

  void set_factor(std::size_t mode, MatrixView<T> factor) override {
    columns_[mode] = Columns(gram_of(factor, fit_.threads));
    engine_.set_factor(mode, factor, Moment::mean);
  }

  void serialize_estimates(const Archive& archive) override {
    archive("fit", fit_so_far_);
    const Archive cache = archive.cache();
    cache("weights", weights_);
    for (std::size_t mode = 0; mode < columns_.size(); ++mode) {
      cache(concat("norms ", mode), columns_[mode].norms);
      cache(concat("cosines ", mode), columns_[mode].cosines);
    }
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
    Matrix<double> normal = product_without(mode).cosines;
    for (std::size_t r = 0; r < rank_; ++r) normal(r, r) *= 1 + fit_.ridge;
    for (const std::size_t r : dropped_) normal(r, r) = 1;
    std::vector<Matrix<double>> steps = least_squares_steps(std::move(normal), kEpsilon);
    if (steps.size() > 1 && engine_.is_behind()) {
      engine_.synchronize();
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

  std::vector<Columns> columns_;
  std::vector<double> weights_;  // For columns of unit norm.
  ModeOrder dropped_;
  double fit_so_far_ = 0;
  double inner_product_ = 0;  // Of the tensor and the model.
};

}  // namespace

MODEWEAVE_SOLVER(make_als, Als);

}  // namespace modeweave::detail
