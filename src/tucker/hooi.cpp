// Each factor should span the leading left singular vectors of Y, the tensor times the other
// factors. Y can be huge, so it is only ever multiplied, band by band: a step of subspace iteration
// goes from the core's rows to a factor, and from that to the next core.
#include <cmath>
#include <numeric>

#include "core/blas.hpp"
#include "core/converted.hpp"
#include "core/errors.hpp"
#include "core/lapack.hpp"
#include "core/random.hpp"
#include "tucker/core.hpp"
#include "tucker/tucker.hpp"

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

void check_ranks(const Shape& shape, const std::vector<std::size_t>& ranks) {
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
}

class Hooi {
 public:
  Hooi(const SliceBackend& backend, const Bitif& tensor, const std::vector<std::size_t>& ranks,
       std::uint64_t seed, int threads)
      : backend_(backend),
        tensor_(tensor),
        values_(backend.measure(tensor)),
        threads_(blas_callers(threads)),
        columns_(tensor.order()) {
    if (values_.squared_norm == 0) refuse("the tensor is all zeros: there is nothing to fit");
    for (std::size_t l = 0; l < tensor.order(); ++l) {
      const Level& level = tensor.levels[l];
      factors_.add(level, ranks[level.mode]);
      Matrix<double> columns(ranks[level.mode], level.dimension);
      for (std::size_t i = 0; i < level.dimension; ++i) {
        const std::uint64_t row_stream = mix(mix(mix(seed) + level.mode) + i);
        for (std::size_t r = 0; r < columns.rows(); ++r) columns(r, i) = uniform(row_stream + r);
      }
      set_span(l, std::move(columns));
    }
    core_.sizes = factors_.ranks;
    core_.fold(0, backend.core(tensor, values_.scale, factors_));
  }

  void update(std::size_t level) {
    const BandWalk compute = [&](const BandVisitor& visit) {
      backend_.kronecker_sums(tensor_, values_.scale, level, factors_, visit);
    };
    const std::size_t rows = factors_.rows[level].count;
    const std::size_t width = core_.cells.size() / core_.sizes[level];
    if (rows * width > kKeptNumbers) return step(level, compute);
    Matrix<double> y(rows, width);
    compute([&](const SliceBand& band) {
      std::copy_n(band.sums.data, band.sums.count * width, &y(band.first_row, 0));
    });
    const std::size_t height = std::max<std::size_t>(256, ceil_div(rows, backend_.slots()));
    for (int i = 0; i < kStepsWhenKept; ++i) {
      step(level, [&](const BandVisitor& visit) {
        parallel_chunks(rows, height, threads_, [&](auto slot, auto begin, auto end) {
          visit({slot, begin, {&y(begin, 0), end - begin, width}});
        });
      });
    }
  }

  [[nodiscard]] double fit() const {
    const double captured =
        std::inner_product(core_.cells.begin(), core_.cells.end(), core_.cells.begin(), 0.0);
    return 1 - std::sqrt(std::max(1 - captured / values_.squared_norm, 0.0));
  }

  void finish(TuckerModel& model) {
    ModeOrder levels;
    for (std::size_t mode = 0; mode < tensor_.order(); ++mode) {
      levels.push_back(tensor_.level_of(mode));
      model.factors.push_back(rotate(levels.back()));
    }
    model.core = core_.permuted(levels).cells;
    for (double& cell : model.core) {
      cell /= values_.scale;
      if (!std::isfinite(cell)) refuse("the model's core overflows float64; scale the values down");
    }
  }

 private:
  void set_span(std::size_t level, Matrix<double> columns) {
    columns_[level] = orthonormal_rows(std::move(columns), factors_.ranks[level]);
    pad_rows(columns_[level].view().transposed(), tensor_.levels[level], factors_.rows[level].data,
             threads_);
  }

  void step(std::size_t l, const BandWalk& walk) {
    const Level& level = tensor_.levels[l];
    const Rows<double> factor = factors_.rows[l];
    const std::size_t width = core_.cells.size() / core_.sizes[l];
    const std::size_t count = std::min(core_.sizes[l], width);
    const Matrix<double> right = orthonormal_rows(core_.unfolded(l), count);
    Matrix<double> columns(count, level.dimension, 0);
    walk([&](const SliceBand& band) {
      multiply(band.sums.view(0, band.sums.count, width), right.view().transposed(),
               factor[band.first_row], factor.stride);
      for (std::size_t row = band.first_row; row < band.first_row + band.sums.count; ++row) {
        const Index index = level.index_of(row);
        for (std::size_t r = 0; r < count; ++r) columns(r, index) = factor[row][r];
      }
    });
    set_span(l, std::move(columns));
    core_.fold(l, contract_bands(walk, backend_.slots(), factor, core_.sizes[l]));
  }

  // Turns a factor so that the core's slices are orthogonal and falling, and columns lean positive.
  Matrix<double> rotate(std::size_t level) {
    const Matrix<double> slices = core_.unfolded(level);
    const std::size_t rank = slices.rows();
    Matrix<double> turn(rank, rank);
    multiply(slices.view(), slices.view().transposed(), turn.data(), rank, -1.0);
    diagonalize(turn);
    Matrix<double> columns(rank, columns_[level].cols());
    multiply(turn.view(), columns_[level].view(), columns.data(), columns.cols());
    for (std::size_t r = 0; r < rank; ++r) {
      const std::span column(&columns(r, 0), columns.cols());
      double leaning = 0;
      for (const double number : column) leaning += number * std::abs(number);
      if (leaning >= 0) continue;
      for (double& number : column) number = -number;
      for (double& number : std::span(&turn(r, 0), rank)) number = -number;
    }
    Matrix<double> turned(rank, slices.cols());
    multiply(turn.view(), slices.view(), turned.data(), turned.cols());
    core_.fold(level, turned);
    columns_[level] = {};
    return converted<double>(columns.view().transposed());
  }

  const SliceBackend& backend_;
  const Bitif& tensor_;
  ValueScale values_;
  int threads_;
  std::vector<Matrix<double>> columns_;  // Each level's factor, transposed, by the user's indices.
  LevelFactors factors_;
  Core core_;  // With one axis a level.
};

}  // namespace

TuckerModel fit_tucker(const SliceBackend& backend, const Bitif& tensor,
                       const std::vector<std::size_t>& ranks, const TuckerOptions& options,
                       int threads) {
  check_ranks(tensor.shape, ranks);
  check_stopping(options.max_iters, options.tol);
  Hooi hooi(backend, tensor, ranks, options.seed, threads);
  TuckerModel model;
  while (model.iterations < options.max_iters && model.stop_reason != StopReason::converged) {
    for (const std::size_t mode : shortest_first(tensor.shape)) {
      if (options.check_interrupt) options.check_interrupt();
      hooi.update(tensor.level_of(mode));
    }
    const double previous = std::exchange(model.fit, hooi.fit());
    model.history.push_back(model.fit);
    if (++model.iterations > 1 && std::abs(model.fit - previous) < options.tol)
      model.stop_reason = StopReason::converged;
    if (options.progress) options.progress(model.iterations, model.fit);
  }
  hooi.finish(model);
  return model;
}

}  // namespace modeweave::detail
