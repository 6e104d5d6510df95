// Oseledets, "Tensor-train decomposition". Each step splits off one core with orthonormal columns,
// so the steps' squared errors add up. It has no iterations, so it needs no driver.
#include "core/blas.hpp"
#include "core/lapack.hpp"
#include "core/memory.hpp"
#include "core/thin_product.hpp"
#include "core/threads.hpp"
#include "dense/compression.hpp"
#include "dense/factors.hpp"
#include "modeweave/tensor_train.hpp"
#include "solve/family.hpp"

namespace modeweave {

using namespace detail;

namespace {

// The squared singular values, largest first, and a row for each left singular vector.
struct Spectrum {
  std::vector<double> squares;
  Factor vectors;
};

Spectrum by_svd(MatrixView<double> a) {
  const std::size_t least = std::min(a.rows, a.cols);
  Factor columns = converted<double>(a.transposed());
  Spectrum found{std::vector<double>(least), Factor(least, a.rows)};
  Factor right(a.cols, least);
  lapack_svd(Vectors::reduced, a.rows, a.cols, columns.data(), found.squares.data(),
             found.vectors.data(), right.data());
  for (double& value : found.squares) value *= value;
  return found;
}

// It takes a fraction of the SVD's time, but has half its digits.
Spectrum by_gram(MatrixView<double> a, int threads) {
  constexpr std::size_t kBand = 24;
  constexpr std::size_t kDepth = 640;  // This many columns stay in the cache.
  const std::size_t size = a.rows;
  Factor gram(size, size, 0);
  for (std::size_t first = 0; first < a.cols; first += kDepth) {
    // LAPACK reads only the upper triangle of these rows.
    parallel_chunks(size, kBand, blas_callers(threads), [&](auto, auto begin, auto end) {
      const MatrixView<double> above{&a(0, first), end, std::min(kDepth, a.cols - first),
                                     a.row_stride, a.col_stride};
      MatrixView<double> band = above;
      band.data = &above(begin, 0);
      band.rows = end - begin;
      multiply_thin(above, band.transposed(), &gram(0, begin), size, true);
    });
  }
  const std::vector<double> values = diagonalize(gram);
  Spectrum found{{}, Factor(size, size)};
  for (std::size_t k = 0; k < size; ++k) {
    found.squares.push_back(std::max(values[size - 1 - k], 0.0));
    std::copy_n(&gram(size - 1 - k, 0), size, &found.vectors(k, 0));
  }
  return found;
}

class Truncation {
 public:
  Truncation(const TrainOptions& options, std::size_t order, double squares, int threads)
      : options_(options), steps_(order - 1), squares_(squares), threads_(threads) {
    const double error = options.error.value_or(0);
    if (!options.error && options.ranks.empty() && steps_ != 0) refuse("give an error or ranks");
    if (!(error >= 0 && error < 1))
      refuse("the error is ", error, ", but must be 0 or more, and below 1");
    if (!options.ranks.empty() && options.ranks.size() != steps_)
      refuse("there are ", options.ranks.size(), " ranks, but ", order, " modes need ", steps_);
    if (std::ranges::count(options.ranks, 0) != 0) refuse("a rank is 0, but must be at least 1");
    if (!(squares < 1e200)) refuse("the array holds NaN, infinity or values past 1e100");
    if (squares < 1e-200) refuse("the array is all zeros: there is nothing to fit");
    // The margin is for rounding.
    allowed_ = std::pow(error * (1 - 1e-5), 2) * squares;
  }

  // Gives the next core, and the rest of the matrix along that core's columns.
  std::pair<Factor, Factor> split(MatrixView<double> a) {
    const double allowed = std::max(allowed_ - lost_, 0.0) / static_cast<double>(steps_ - step_);
    const std::size_t most = options_.ranks.empty() ? SIZE_MAX : options_.ranks[step_];
    const bool is_wide = a.rows <= a.cols;
    Spectrum found = by_gram(is_wide ? a : a.transposed(), threads_);
    auto [rank, lost] = cut(found.squares, allowed, most);
    const bool is_fine = std::max(allowed, lost) < 1e-10 * squares_;
    if (is_fine) std::tie(rank, lost) = cut((found = by_svd(a)).squares, allowed, most);
    Factor rows =
        converted<double>(MatrixView<double>{found.vectors.data(), rank, found.vectors.cols()});
    if (!is_fine && !is_wide)
      rows = orthonormal_rows(product_of(rows.view(), a.transposed()), rank);
    lost_ += lost;
    ++step_;
    check_interrupt();
    return {converted<double>(rows.view().transposed()), times(rows.view(), a)};
  }

  [[nodiscard]] double error() const { return std::sqrt(lost_ / squares_); }

 private:
  // The least rank that loses no more than is allowed, and what it loses.
  [[nodiscard]] std::pair<std::size_t, double> cut(const std::vector<double>& squares,
                                                   double allowed, std::size_t most) const {
    std::size_t rank = squares.size();
    double lost = 0;
    // With ranks alone, it keeps them all.
    const double bar = options_.error ? std::max(allowed, 1e-30 * squares_) : -1;
    while (rank > 1 && (rank > most || lost + squares[rank - 1] <= bar)) lost += squares[--rank];
    return {rank, lost};
  }

  const TrainOptions& options_;
  std::size_t steps_;
  double squares_;
  int threads_;
  std::size_t step_ = 0;
  double allowed_ = 0;
  double lost_ = 0;
};

Factor reshaped(const Factor& a, std::size_t cols) {
  return converted<double>(MatrixView<double>{a.data(), a.rows() * a.cols() / cols, cols});
}

// With a row for each left rank.
MatrixView<double> by_left_rank(const Factor& core, std::size_t rank) {
  return {core.data(), rank, core.rows() * core.cols() / rank};
}

Shape shape_of(const TensorTrain& train) {
  Shape shape;
  std::size_t left = 1;
  for (const Factor& core : train.cores) {
    if (core.rows() * core.cols() == 0 || core.rows() % left != 0)
      refuse("the cores' ranks do not match");
    shape.push_back(static_cast<Index>(core.rows() / std::exchange(left, core.cols())));
  }
  if (shape.empty() || left != 1) refuse("a train must end with a rank of 1");
  return shape;
}

}  // namespace

TensorTrain tensor_train(const DenseView<double>& x, const TrainOptions& options,
                         const Resources& resources) {
  const int threads = require_cpu("a tensor train", resources);
  const std::size_t order = x.shape.size();
  if (order < 1 || order > kMaxTrainOrder)
    refuse("the array has ", order, " modes, but a train must have 1 to ", kMaxTrainOrder);
  const auto count = static_cast<std::size_t>(cells_in(x.shape));
  Truncation truncation(options, order, inner_product({x.data, count}, {x.data, count}), threads);
  require_memory(32 * cells_in(x.shape), "a tensor train of this array");
  const SerialBlas serial_blas;
  TensorTrain train;
  Factor rest;
  MatrixView<double> left{x.data, 1, count};
  for (std::size_t mode = 0; mode + 1 < order; ++mode) {
    std::tie(train.cores.emplace_back(), rest) =
        truncation.split({left.data, left.rows * x.shape[mode], left.cols / x.shape[mode]});
    left = rest.view();
  }
  train.cores.push_back(converted<double>(MatrixView<double>{left.data, left.rows * left.cols, 1}));
  train.error = truncation.error();
  return train;
}

TensorTrain rounded(TensorTrain train, const TrainOptions& options) {
  const std::size_t order = shape_of(train).size();
  std::vector<Factor>& cores = train.cores;
  const SerialBlas serial_blas;
  // Once the later cores have orthonormal rows, the first holds the whole norm.
  for (std::size_t k = order; --k > 0;) {
    const MatrixView<double> wide = by_left_rank(cores[k], cores[k - 1].cols());
    const Factor rows = orthonormal_rows(converted<double>(wide), std::min(wide.rows, wide.cols));
    cores[k - 1] = times(cores[k - 1], product_of(wide, rows.view().transposed()));
    cores[k] = reshaped(rows, cores[k].cols());
  }
  Truncation truncation(options, order, inner_product(cells_of(cores[0]), cells_of(cores[0])), 1);
  for (std::size_t k = 0; k + 1 < order; ++k) {
    auto [core, rest] = truncation.split(cores[k].view());
    cores[k] = std::move(core);
    cores[k + 1] =
        reshaped(times(rest.view(), by_left_rank(cores[k + 1], rest.cols())), cores[k + 1].cols());
  }
  train.error = truncation.error();
  return train;
}

std::vector<double> to_dense(const TensorTrain& train) {
  require_memory(24 * cells_in(shape_of(train)), "the dense array");
  const SerialBlas serial_blas;
  std::vector<double> cells{1};
  std::size_t rank = 1;
  for (const Factor& core : train.cores) {
    const MatrixView<double> wide = by_left_rank(core, rank);
    std::vector<double> more(cells.size() / rank * wide.cols);
    multiply<double>({cells.data(), cells.size() / rank, rank}, wide, more.data(), wide.cols);
    cells = std::move(more);
    rank = core.cols();
  }
  return cells;
}

std::vector<double> predict(const TensorTrain& train, MatrixView<std::int64_t> coords) {
  const Shape shape = shape_of(train);
  check_cells(coords, shape);
  std::vector<double> values;
  std::vector<double> row;
  std::vector<double> next;
  for (std::size_t cell = 0; cell < coords.rows; ++cell) {
    row = {1};
    for (std::size_t k = 0; k < shape.size(); ++k) {
      const Factor& core = train.cores[k];
      next.assign(core.cols(), 0);
      for (std::size_t r = 0; r < row.size(); ++r) {
        const double* const own =
            &core(r * shape[k] + static_cast<std::size_t>(coords(cell, k)), 0);
        for (std::size_t s = 0; s < next.size(); ++s) next[s] += row[r] * own[s];
      }
      row.swap(next);
    }
    values.push_back(row[0]);
  }
  return values;
}

}  // namespace modeweave
