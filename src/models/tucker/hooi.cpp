// Higher-order orthogonal iteration.
#include <cmath>
#include <numeric>

#include "core/converted.hpp"
#include "core/random.hpp"
#include "models/tucker/chained_subspaces.hpp"
#include "models/tucker/standard_form.hpp"

namespace modeweave::detail {
namespace {

class Hooi final : public Method {
 public:
  Hooi(Engine<double>& engine, const TuckerFit& fit)
      : engine_(engine),
        shape_(engine.shape()),
        values_(engine.value_scale()),
        fit_(fit),
        ranks_(fit.ranks),
        precision_(fit.options.dtype),
        subspaces_(subspaces_of(engine, ranks_, precision_)),
        axes_(subspaces_->axes()) {}

  void start() override {
    std::vector<Matrix<double>> factors(shape_.size());
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      const std::vector<MatrixView<double>>& given = fit_.options.init.factors;
      Matrix<double> columns(ranks_[mode], shape_[mode]);
      for (std::size_t i = 0; i < shape_[mode]; ++i) {
        const std::uint64_t row_stream = mix(mix(mix(fit_.options.seed) + mode) + i);
        for (std::size_t r = 0; r < columns.rows(); ++r)
          columns(r, i) = given.empty() ? uniform(row_stream + r) : given[mode](i, r);
      }
      factors[mode] = fit_.is_whole(mode) ? identity_matrix(ranks_[mode])
                                          : orthonormal_rows(std::move(columns), ranks_[mode]);
    }
    subspaces_->set_factors(std::move(factors));
  }

  void update(std::size_t mode) override { subspaces_->improve(mode); }

  double end_iteration(std::span<const double> /*history*/) override {
    const double share = residual_share();
    // The residual is a difference of squares. Past this much cancellation, too few digits are
    // left.
    if (precision_ == DType::float64 ||
        share >= 4 * std::sqrt(std::numeric_limits<float>::epsilon()))
      return 1 - std::sqrt(share);
    compute_in(DType::float64);
    return 1 - std::sqrt(residual_share());
  }

  [[nodiscard]] std::vector<Setting> settings(std::uint32_t /*version*/) const override {
    return fit_.settings();
  }

  [[nodiscard]] SavedModel save_model() override {
    SavedModel saved;
    for (const Matrix<double>& columns : factors())
      saved.factors.push_back(converted<double>(columns.view().transposed()));
    return saved;
  }

  void restore_model(SavedModel saved) override {
    saved.require_sizes(shape_, ranks_, 0);
    for (Matrix<double>& factor : saved.factors)
      factor = converted<double>(factor.view().transposed());
    subspaces_->set_factors(std::move(saved.factors));
  }

  void keep_state(SavedState& state) override {
    std::uint64_t is_wide = precision_ == DType::float64 ? 1 : 0;
    state.keep(&is_wide);
    if (is_wide != 0 && precision_ != DType::float64) compute_in(DType::float64);
    Core by_mode = core_by_mode();
    state.keep(by_mode.cells.data(), by_mode.cells.size());
    subspaces_->set_core(by_mode.permuted(axes_).cells);
  }

  TuckerModel finish(Trace trace) {
    Core core = core_by_mode();
    std::vector<Matrix<double>> columns = factors();
    subspaces_.reset();
    return in_standard_form(std::move(core), std::move(columns), values_.scale, std::move(trace),
                            fit_);
  }

 private:
  [[nodiscard]] std::size_t axis_of(std::size_t mode) const {
    return static_cast<std::size_t>(std::ranges::find(axes_, mode) - axes_.begin());
  }

  [[nodiscard]] Core core_by_mode() const {
    ModeOrder axes;
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) axes.push_back(axis_of(mode));
    Core core;
    for (const std::size_t mode : axes_) core.sizes.push_back(ranks_[mode]);
    core.cells = subspaces_->core();
    return core.permuted(axes);
  }

  [[nodiscard]] std::vector<Matrix<double>> factors() const {
    std::vector<Matrix<double>> columns(shape_.size());
    for (std::size_t mode = 0; mode < columns.size(); ++mode)
      columns[mode] = subspaces_->factor(mode);
    return columns;
  }

  // The first process's, so that all decide alike.
  [[nodiscard]] double residual_share() const {
    const std::vector<double> core = subspaces_->core();
    const double captured = std::inner_product(core.begin(), core.end(), core.begin(), 0.0);
    return fit_.team.gather_one(std::max(1 - captured / values_.squared_norm, 0.0))[0];
  }

  void compute_in(DType precision) {
    std::vector<Matrix<double>> columns = factors();
    subspaces_.reset();
    subspaces_ = subspaces_of(engine_, ranks_, precision_ = precision);
    subspaces_->set_factors(std::move(columns));
  }

  Engine<double>& engine_;
  const Shape& shape_;
  ValueScale values_;
  const TuckerFit& fit_;
  const std::vector<std::size_t>& ranks_;
  DType precision_;
  std::unique_ptr<Subspaces> subspaces_;
  ModeOrder axes_;
};

}  // namespace

TuckerModel fit_by_hooi(Engine<double>& engine, const TuckerFit& fit) {
  Hooi hooi(engine, fit);
  return hooi.finish(
      solve({[&](Stage) -> Method& { return hooi; }}, {fit.free_modes, fit.options}, fit.team));
}

}  // namespace modeweave::detail
