// Higher-order orthogonal iteration (De Lathauwer, De Moor and Vandewalle). Over a core G and
// orthonormal factors U, it minimises |X - G x1 U1 x2 U2 ...|^2.
#include <cmath>
#include <numeric>

#include "core/converted.hpp"
#include "core/random.hpp"
#include "models/tucker/chained_subspaces.hpp"
#include "models/tucker/standard_form.hpp"

namespace modeweave::detail {
namespace {

class Hooi final : public Solver {
 public:
  Hooi(Engine<double>& engine, const TuckerFit& fit, DType precision)
      : shape_(engine.shape()),
        values_(engine.value_scale()),
        fit_(fit),
        ranks_(fit.ranks),
        subspaces_(subspaces_of(engine, ranks_, precision)),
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

  // The residual is a difference of squares, so float32 soon has too few digits left.
  Iterate end_iteration() override {
    const double fraction = residual_fraction();
    return {.fit = 1 - std::sqrt(fraction),
            .needs_float64 = fraction < 4 * std::sqrt(std::numeric_limits<float>::epsilon())};
  }

  void serialize(const Archive& archive) override {
    std::vector<Matrix<double>> rows;
    for (std::size_t mode = 0; mode < shape_.size(); ++mode)
      rows.push_back(archive.loads()
                         ? Matrix<double>(shape_[mode], ranks_[mode], 0)
                         : converted<double>(subspaces_->factor(mode).view().transposed()));
    archive.each("factor", rows);
    Core core =
        archive.loads()
            ? Core{ranks_, std::vector<double>(std::reduce(ranks_.begin(), ranks_.end(),
                                                           std::size_t{1}, std::multiplies{}))}
            : core_by_mode();
    archive("core", core.cells);
    if (!archive.loads()) return;
    for (Matrix<double>& factor : rows) factor = converted<double>(factor.view().transposed());
    subspaces_->set_factors(std::move(rows));
    subspaces_->set_core(core.permuted(axes_).cells);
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
  [[nodiscard]] double residual_fraction() const {
    const std::vector<double> core = subspaces_->core();
    const double captured = std::inner_product(core.begin(), core.end(), core.begin(), 0.0);
    return fit_.team.gather_one(std::max(1 - captured / values_.squared_norm, 0.0))[0];
  }

  const Shape& shape_;
  ValueScale values_;
  const TuckerFit& fit_;
  const std::vector<std::size_t>& ranks_;
  std::unique_ptr<Subspaces> subspaces_;
  ModeOrder axes_;
};

}  // namespace

TuckerModel fit_by_hooi(Engine<double>& engine, const TuckerFit& fit) {
  std::unique_ptr<Hooi> hooi;
  const auto make = [&](std::size_t, bool in_float32) -> Solver& {
    hooi.reset();
    return *(hooi =
                 std::make_unique<Hooi>(engine, fit, in_float32 ? DType::float32 : DType::float64));
  };
  Search search{fit.free_modes, {fit.options.tol}};
  if (fit.options.dtype == DType::float32) search.precision = Precision::float32_while_it_serves;
  Trace trace = drive(make, search, fit.control(), fit.team);
  trace.settings["method"] = std::string("HOOI");
  return hooi->finish(std::move(trace));
}

}  // namespace modeweave::detail
