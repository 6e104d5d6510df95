// Each factor should span the leading left singular vectors of Y, the tensor times the other
// factors. Y can be huge, so it is only ever multiplied: a step of subspace iteration
// goes from the core's rows to a factor, and from that to the next core.
#include <cmath>
#include <numeric>

#include "core/converted.hpp"
#include "core/random.hpp"
#include "models/tucker/standard_form.hpp"

namespace modeweave::detail {
namespace {

// A Y of up to this many numbers is kept for several steps.
constexpr std::size_t kKeptNumbers = std::size_t{1} << 22;
constexpr int kStepsWhenKept = 4;

class Hooi final : public Method {
 public:
  Hooi(Engine<double>& engine, const TuckerFit& fit)
      : engine_(engine),
        shape_(engine.shape()),
        values_(engine.value_scale()),
        fit_(fit),
        ranks_(fit.ranks),
        precision_(fit.options.dtype),
        chain_(engine.ttm_chain(ranks_, precision_)),
        axes_(chain_->mode_order()),
        columns_(shape_.size()) {
    for (const std::size_t mode : axes_) core_.sizes.push_back(ranks_[mode]);
  }

  void start() override {
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      const std::vector<MatrixView<double>>& given = fit_.options.init.factors;
      Matrix<double> columns(ranks_[mode], shape_[mode]);
      for (std::size_t i = 0; i < shape_[mode]; ++i) {
        const std::uint64_t row_stream = mix(mix(mix(fit_.options.seed) + mode) + i);
        for (std::size_t r = 0; r < columns.rows(); ++r)
          columns(r, i) = given.empty() ? uniform(row_stream + r) : given[mode](i, r);
      }
      columns_[mode] = fit_.is_whole(mode) ? identity_matrix(ranks_[mode])
                                           : orthonormal_rows(std::move(columns), ranks_[mode]);
    }
    find_core();
  }

  void update(std::size_t mode) override {
    const std::size_t axis = axis_of(mode);
    const std::size_t width = core_.cells.size() / ranks_[mode];
    const bool keep = chain_->stored_rows(mode) * width <= kKeptNumbers;
    chain_->leave_out(mode, keep);
    for (int step = 0; step < (keep ? kStepsWhenKept : 1); ++step) {
      const Matrix<double> right =
          orthonormal_rows(core_.unfolded(axis), std::min(ranks_[mode], width));
      columns_[mode] = orthonormal_rows(chain_->times(right.view()), ranks_[mode]);
      chain_->set_factor(mode, columns_[mode].view().transposed());
      core_.fold(axis, chain_->core());
    }
  }

  double end_iteration(std::span<const double> /*history*/) override {
    // The residual is a difference of squares. Past this much cancellation, too few digits are
    // left.
    if (precision_ == DType::float32 &&
        residual_share() < 4 * std::sqrt(std::numeric_limits<float>::epsilon())) {
      compute_in(DType::float64);
    }
    return 1 - std::sqrt(residual_share());
  }

  [[nodiscard]] std::vector<Setting> settings(std::uint32_t /*version*/) const override {
    return fit_.settings();
  }

  [[nodiscard]] SavedModel save_model() override {
    SavedModel saved;
    for (const Matrix<double>& columns : columns_)
      saved.factors.push_back(converted<double>(columns.view().transposed()));
    return saved;
  }

  void restore_model(SavedModel saved) override {
    saved.require_sizes(shape_, ranks_, 0);
    for (std::size_t mode = 0; mode < shape_.size(); ++mode)
      columns_[mode] = converted<double>(saved.factors[mode].view().transposed());
    find_core();
  }

  void keep_state(SavedState& state) override {
    std::uint64_t is_wide = precision_ == DType::float64 ? 1 : 0;
    state.keep(&is_wide);
    if (is_wide != 0 && precision_ != DType::float64) compute_in(DType::float64);
    Core by_mode = core_by_mode();
    state.keep(by_mode.cells.data(), by_mode.cells.size());
    core_ = by_mode.permuted(axes_);
  }

  TuckerModel finish(Trace trace) {
    chain_.reset();
    return in_standard_form(core_by_mode(), std::move(columns_), values_.scale, std::move(trace),
                            fit_);
  }

 private:
  [[nodiscard]] std::size_t axis_of(std::size_t mode) const {
    return static_cast<std::size_t>(std::ranges::find(axes_, mode) - axes_.begin());
  }

  [[nodiscard]] Core core_by_mode() const {
    ModeOrder axes;
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) axes.push_back(axis_of(mode));
    return core_.permuted(axes);
  }

  // The first process's, so that all decide alike.
  [[nodiscard]] double residual_share() const {
    const double captured =
        std::inner_product(core_.cells.begin(), core_.cells.end(), core_.cells.begin(), 0.0);
    return fit_.team.gather_one(std::max(1 - captured / values_.squared_norm, 0.0))[0];
  }

  void compute_in(DType precision) {
    chain_.reset();
    chain_ = engine_.ttm_chain(ranks_, precision_ = precision);
    find_core();
  }

  void find_core() {
    for (std::size_t mode = 0; mode < shape_.size(); ++mode)
      chain_->set_factor(mode, columns_[mode].view().transposed());
    chain_->leave_out(axes_[0], false);
    core_.fold(0, chain_->core());
  }

  Engine<double>& engine_;
  const Shape& shape_;
  ValueScale values_;
  const TuckerFit& fit_;
  const std::vector<std::size_t>& ranks_;
  DType precision_;
  std::unique_ptr<TtmChain> chain_;
  ModeOrder axes_;                       // The mode of each of the core's axes.
  std::vector<Matrix<double>> columns_;  // Each factor, transposed.
  Core core_;
};

}  // namespace

TuckerModel fit_by_hooi(Engine<double>& engine, const TuckerFit& fit) {
  Hooi hooi(engine, fit);
  return hooi.finish(
      solve({[&](Stage) -> Method& { return hooi; }}, {fit.free_modes, fit.options}, fit.team));
}

}  // namespace modeweave::detail
