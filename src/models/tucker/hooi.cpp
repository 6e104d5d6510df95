// Each factor should span the leading left singular vectors of Y, the tensor times the other
// factors. Y can be huge, so it is only ever multiplied: a step of subspace iteration
// goes from the core's rows to a factor, and from that to the next core.
#include <cmath>
#include <numeric>

#include "core/blas.hpp"
#include "core/converted.hpp"
#include "core/errors.hpp"
#include "core/lapack.hpp"
#include "core/random.hpp"
#include "models/tucker/core.hpp"
#include "models/tucker/tucker.hpp"
#include "solve/loop.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {
namespace {

constexpr double kMaxCoreCells = 1 << 24;
// A Y of up to this many numbers is kept for several steps.
constexpr std::size_t kKeptNumbers = std::size_t{1} << 22;
constexpr int kStepsWhenKept = 4;

// `count` orthonormal rows, the first of which span these.
Matrix<double> orthonormal_rows(Matrix<double> rows, std::size_t count) {
  Matrix<double> result(count, rows.cols());
  lapack_qr(rows.cols(), rows.rows(), rows.data(), count, result.data());
  return result;
}

class Hooi final : public Method {
 public:
  Hooi(Engine<double>& engine, const std::vector<std::size_t>& ranks, const TuckerOptions& options,
       Team& team, std::uint64_t tensor_fingerprint)
      : engine_(engine),
        shape_(engine.shape()),
        values_(engine.value_scale()),
        ranks_(ranks),
        options_(options),
        team_(team),
        tensor_fingerprint_(tensor_fingerprint),
        precision_(options.dtype),
        chain_(engine.ttm_chain(ranks, precision_)),
        axes_(chain_->mode_order()),
        columns_(shape_.size()) {
    for (const std::size_t mode : axes_) core_.sizes.push_back(ranks[mode]);
  }

  void start() override {
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      Matrix<double> columns(ranks_[mode], shape_[mode]);
      for (std::size_t i = 0; i < shape_[mode]; ++i) {
        const std::uint64_t row_stream = mix(mix(mix(options_.seed) + mode) + i);
        for (std::size_t r = 0; r < columns.rows(); ++r) columns(r, i) = uniform(row_stream + r);
      }
      columns_[mode] = orthonormal_rows(std::move(columns), ranks_[mode]);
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
    return {{"shape", {shape_.begin(), shape_.end()}},
            {"kind of model or ranks", {ranks_.begin(), ranks_.end()}},
            Setting::of_word("tensor", tensor_fingerprint_),
            Setting::of("dtype", options_.dtype),
            Setting::of_word("seed", options_.seed)};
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
    TuckerModel model;
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) model.factors.push_back(rotate(mode));
    model.core = core_by_mode().cells;
    for (double& cell : model.core) {
      cell /= values_.scale;
      if (!std::isfinite(cell)) refuse("the model's core overflows float64; scale the values down");
    }
    model.fit = trace.history.back();
    model.iterations = trace.history.size();
    model.stop_reason = trace.stop_reason;
    model.history = std::move(trace.history);
    return model;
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
    return team_.gather_one(std::max(1 - captured / values_.squared_norm, 0.0))[0];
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

  // Turns a factor so that the core's slices are orthogonal and falling, and columns lean positive.
  Matrix<double> rotate(std::size_t mode) {
    const Matrix<double> slices = core_.unfolded(axis_of(mode));
    const std::size_t rank = slices.rows();
    Matrix<double> turn(rank, rank);
    multiply(slices.view(), slices.view().transposed(), turn.data(), rank, -1.0);
    diagonalize(turn);
    Matrix<double> columns(rank, columns_[mode].cols());
    multiply(turn.view(), columns_[mode].view(), columns.data(), columns.cols());
    for (std::size_t r = 0; r < rank; ++r) {
      const std::span column(&columns(r, 0), columns.cols());
      double signed_squares = 0;
      for (const double number : column) signed_squares += number * std::abs(number);
      if (signed_squares >= 0) continue;
      for (double& number : column) number = -number;
      for (double& number : std::span(&turn(r, 0), rank)) number = -number;
    }
    Matrix<double> turned(rank, slices.cols());
    multiply(turn.view(), slices.view(), turned.data(), turned.cols());
    core_.fold(axis_of(mode), turned);
    columns_[mode] = {};
    return converted<double>(columns.view().transposed());
  }

  Engine<double>& engine_;
  const Shape& shape_;
  ValueScale values_;
  const std::vector<std::size_t>& ranks_;
  const TuckerOptions& options_;
  Team& team_;
  std::uint64_t tensor_fingerprint_;
  DType precision_;
  std::unique_ptr<TtmChain> chain_;
  ModeOrder axes_;                       // The mode of each of the core's axes.
  std::vector<Matrix<double>> columns_;  // Each factor, transposed.
  Core core_;
};

}  // namespace

void check_tucker_arguments(const Shape& shape, const std::vector<std::size_t>& ranks,
                            const TuckerOptions& options) {
  if (shape.size() < 2) refuse("Tucker needs a tensor of order 2 or more");
  if (ranks.size() != shape.size())
    refuse("there are ", ranks.size(), " ranks, but the tensor has ", shape.size(), " modes");
  double cells = 1;
  double numbers = 0;
  for (std::size_t mode = 0; mode < shape.size(); ++mode) {
    check_rank(ranks[mode]);
    if (ranks[mode] > shape[mode])
      refuse("the rank of mode ", mode, " is ", ranks[mode], ", but its dimension is only ",
             shape[mode]);
    cells *= static_cast<double>(ranks[mode]);
    numbers += static_cast<double>(shape[mode] * padded_stride<double>(ranks[mode]));
  }
  if (cells > kMaxCoreCells) refuse("the core would have ", cells, " cells, and the limit is 2^24");
  require_memory(4 * numbers * sizeof(double),
                 concat("factors for a mode of dimension ", std::ranges::max(shape)));
  check_stopping(options.max_iters, options.tol);
}

TuckerModel fit_tucker(Engine<double>& engine, const std::vector<std::size_t>& ranks,
                       const TuckerOptions& options, Team& team, std::uint64_t tensor_fingerprint) {
  require_nonzero(engine.value_scale());
  const SerialBlas serial_blas;
  Hooi hooi(engine, ranks, options, team, tensor_fingerprint);
  return hooi.finish(solve({[&](Stage) -> Method& { return hooi; }},
                           {shortest_first(engine.shape()), options}, team));
}

}  // namespace modeweave::detail
