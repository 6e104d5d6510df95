#include "models/parafac2/slices.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "core/blas.hpp"
#include "core/converted.hpp"
#include "core/errors.hpp"
#include "core/line.hpp"
#include "core/simd.hpp"
#include "core/thin_product.hpp"
#include "core/threads.hpp"

namespace modeweave::detail {
namespace {

constexpr std::size_t kRowLanes = 8;

void check_slice(const Slice& slice, std::size_t k, std::size_t cols) {
  if (slice.cols != cols)
    refuse("slice ", k, " has ", slice.cols, " columns, but slice 0 has ", cols,
           "; the slices must share their columns");
  if (slice.rows == 0 || cols == 0) refuse("slice ", k, " is empty");
  const std::span<const std::int64_t> starts = slice.row_starts;
  const auto is_inside = [&](std::int32_t col) { return col >= 0 && std::cmp_less(col, cols); };
  const bool is_whole = starts.empty() ? slice.values.size() == slice.rows * cols
                                       : starts.size() == slice.rows + 1 && starts[0] == 0 &&
                                             std::ranges::is_sorted(starts) &&
                                             std::cmp_equal(starts.back(), slice.values.size()) &&
                                             slice.columns.size() == slice.values.size() &&
                                             std::ranges::all_of(slice.columns, is_inside);
  if (!is_whole) refuse("slice ", k, "'s cells do not match its shape");
}

// With another number of columns, and scaled.
Factor resized(MatrixView<double> a, std::size_t cols, double scale) {
  Factor result(a.rows, cols, 0);
  for (std::size_t i = 0; i < a.rows; ++i) {
    for (std::size_t r = 0; r < std::min(cols, a.cols); ++r) result(i, r) = scale * a(i, r);
  }
  return result;
}

// For this many vectors of each row, which stay in registers. `by_row` has a row for each of the
// slice's, and `by_column` one for each column. One of them is added to.
template <std::size_t Vectors, bool Transposes>
void multiply_sparse_panel(const Slice& slice, double* by_row, double* by_column,
                           std::size_t stride) {
  vectorized([=](auto bytes) {
    using Lanes = Line<double, bytes>;
    for (std::size_t i = 0; i < slice.rows; ++i) {
      double* const row = by_row + i * stride;
      Lanes held[Vectors];
#pragma GCC unroll 3
      for (std::size_t v = 0; v < Vectors; ++v) held[v] = Lanes::at(row + v * kRowLanes);
      const auto end = static_cast<std::size_t>(slice.row_starts[i + 1]);
      for (auto place = static_cast<std::size_t>(slice.row_starts[i]); place < end; ++place) {
        double* const others = by_column + static_cast<std::size_t>(slice.columns[place]) * stride;
        const Lanes value = Lanes::of(slice.values[place]);
#pragma GCC unroll 3
        for (std::size_t v = 0; v < Vectors; ++v) {
          double* const other = others + v * kRowLanes;
          if constexpr (Transposes) {
            (Lanes::at(other) + value * held[v]).store(other);
          } else {
            held[v] = held[v] + value * Lanes::at(other);
          }
        }
      }
      if constexpr (!Transposes) {
#pragma GCC unroll 3
        for (std::size_t v = 0; v < Vectors; ++v) held[v].store(row + v * kRowLanes);
      }
    }
  });
}

template <bool Transposes>
void multiply_sparse(const Slice& slice, Factor& by_row, Factor& by_column) {
  const std::array panels{multiply_sparse_panel<1, Transposes>,
                          multiply_sparse_panel<2, Transposes>,
                          multiply_sparse_panel<3, Transposes>};
  for (std::size_t r = 0; r < by_row.cols(); r += panels.size() * kRowLanes)
    panels.at(std::min(panels.size(), (by_row.cols() - r) / kRowLanes) - 1)(
        slice, by_row.data() + r, by_column.data() + r, by_row.cols());
}

MatrixView<double> dense_view(const Slice& slice) {
  return {slice.values.data(), slice.rows, slice.cols};
}

}  // namespace

ScaledSlices::ScaledSlices(std::vector<Slice> slices, int threads)
    : slices_(std::move(slices)), owned_(count()), threads_(blas_callers(threads)) {
  if (slices_.empty()) refuse("there are no slices");
  for (std::size_t k = 0; k < count(); ++k) {
    check_slice(slices_[k], k, cols());
    squares_.push_back(inner_product(slices_[k].values, slices_[k].values));
    if (std::isnan(squares_[k])) find_gaps(k);
    gap_starts_.push_back(gaps_.size());
  }
  const double squares = std::accumulate(squares_.begin(), squares_.end(), 0.0);
  if (std::isinf(squares)) refuse("the slices hold infinity, or values past 1e150");
  if (squares < 1e-280) refuse("the slices are all zeros: there is nothing to fit");
  for (double& own : squares_) own /= squares;
  norm_ = std::sqrt(squares);
}

void ScaledSlices::find_gaps(std::size_t k) {
  Slice& slice = slices_[k];
  Factor& values = owned_[k] = Factor(1, slice.values.size());
  for_each_cell(slice, [&](std::size_t place, std::size_t i, std::size_t j) {
    const bool is_gap = std::isnan(slice.values[place]);
    values(0, place) = is_gap ? 0 : slice.values[place];
    if (is_gap) gaps_.push_back({place, static_cast<Index>(i), static_cast<Index>(j)});
  });
  if (gaps_.size() - gap_starts_[k] == slice.rows * slice.cols)
    refuse("slice ", k, " has no known cell");
  slice.values = cells_of(values);
  squares_[k] = inner_product(slice.values, slice.values);
}

ScaledSlices ScaledSlices::compressed(const Factor& basis) const {
  ScaledSlices small;
  small.owned_.resize(count());
  for_each_product(basis, [&](std::size_t k, Factor rows) {
    const bool is_tall = rows.rows() > rows.cols();
    small.owned_[k] = is_tall ? symmetric_power(cross_product(rows, rows), 0.5) : std::move(rows);
  });
  for (const Factor& own : small.owned_)
    small.slices_.push_back({own.rows(), own.cols(), cells_of(own)});
  small.gap_starts_.resize(count() + 1);
  small.squares_ = squares_;
  small.threads_ = threads_;
  return small;
}

double ScaledSlices::stored_cells() const {
  double cells = 0;
  for (const Slice& slice : slices_) cells += static_cast<double>(slice.values.size());
  return cells;
}

int ScaledSlices::threads_for(std::size_t rank) const {
  return stored_cells() * static_cast<double>(rank) < 1e6 ? 1 : threads_;
}

Factor ScaledSlices::column_means_at_gaps() const {
  Factor filling(1, gaps());
  for (std::size_t k = 0; k < count(); ++k) {
    if (gap_starts_[k] == gap_starts_[k + 1]) continue;
    std::vector<double> sums(cols());
    std::vector<double> known(cols(), static_cast<double>(rows(k)));
    for_each_cell(slices_[k], [&](std::size_t place, std::size_t, std::size_t j) {
      sums[j] += slices_[k].values[place];
    });
    for (std::size_t g = gap_starts_[k]; g < gap_starts_[k + 1]; ++g) {
      sums[gaps_[g].col] -= slices_[k].values[gaps_[g].place];
      --known[gaps_[g].col];
    }
    for (std::size_t g = gap_starts_[k]; g < gap_starts_[k + 1]; ++g)
      filling(0, g) = sums[gaps_[g].col] / std::max(known[gaps_[g].col], 1.0) / norm_;
  }
  return filling;
}

Factor ScaledSlices::model_at_gaps(const std::vector<Factor>& left, const Factor& right) const {
  Factor filling(1, gaps());
  for (std::size_t k = 0; k < count(); ++k) {
    for (std::size_t g = gap_starts_[k]; g < gap_starts_[k + 1]; ++g) {
      const double* const row = &left[k](gaps_[g].row, 0);
      filling(0, g) = std::inner_product(row, row + right.cols(), &right(gaps_[g].col, 0), 0.0);
    }
  }
  return filling;
}

double ScaledSlices::squares_at_gaps(const Factor& filling, std::size_t k) const {
  const std::span<const double> own =
      cells_of(filling).subspan(gap_starts_[k], gap_starts_[k + 1] - gap_starts_[k]);
  return inner_product(own, own);
}

void ScaledSlices::fill(const Factor& filling) {
  for (std::size_t k = 0; k < count(); ++k) {
    for (std::size_t g = gap_starts_[k]; g < gap_starts_[k + 1]; ++g)
      owned_[k](0, gaps_[g].place) = norm_ * filling(0, g);
  }
}

void ScaledSlices::for_each_product(const Factor& factor,
                                    const std::function<void(std::size_t, Factor)>& body) const {
  const std::size_t rank = factor.cols();
  Factor padded = resized(factor.view(), round_up(rank, kRowLanes), 1 / norm_);
  parallel_for(count(), threads_for(rank), [&](std::size_t k, std::size_t) {
    const bool is_dense = slices_[k].row_starts.empty();
    Factor product =
        is_dense ? times(dense_view(slices_[k]), padded.view()) : Factor(rows(k), padded.cols(), 0);
    if (!is_dense) multiply_sparse<false>(slices_[k], product, padded);
    body(k, resized(product.view(), rank, 1));
  });
}

Factor ScaledSlices::summed_products(const std::vector<Factor>& left) const {
  const std::size_t rank = left[0].cols();
  const std::size_t share = ceil_div(count(), static_cast<std::size_t>(threads_for(rank)));
  std::vector<Factor> sums(ceil_div(count(), share));
  parallel_chunks(count(), share, threads_for(rank), [&](auto part, auto begin, auto end) {
    Factor of_dense(rank, cols(), 0);
    Factor of_sparse(cols(), round_up(rank, kRowLanes), 0);
    for (std::size_t k = begin; k < end; ++k) {
      if (slices_[k].row_starts.empty()) {
        multiply_thin(left[k].view().transposed(), dense_view(slices_[k]), of_dense.data(), cols(),
                      true);
      } else {
        Factor padded = resized(left[k].view(), of_sparse.cols(), 1);
        multiply_sparse<true>(slices_[k], padded, of_sparse);
      }
    }
    sums[part] = Factor(cols(), rank);
    for (std::size_t j = 0; j < cols(); ++j) {
      for (std::size_t r = 0; r < rank; ++r)
        sums[part](j, r) = (of_dense(r, j) + of_sparse(j, r)) / norm_;
    }
  });
  for (std::size_t part = 1; part < sums.size(); ++part)
    std::ranges::transform(cells_of(sums[0]), cells_of(sums[part]), sums[0].data(), std::plus{});
  return std::move(sums[0]);
}

}  // namespace modeweave::detail
