// Only rows with new cells move. A row's old cells hold it to the old model's values, as firmly
// as that many typical cells would.
#include <cmath>

#include "analysis/projection.hpp"
#include "analysis/updates.hpp"
#include "core/blas.hpp"
#include "core/interrupts.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/columns.hpp"

namespace modeweave::detail {
namespace {

constexpr int kUpdateSweeps = 5;

// The mean, over the old cells, of each old index's row in `a` times its row in `b`.
Matrix<double> mean_outer_product(const Matrix<double>& a, MatrixView<double> b,
                                  const std::vector<double>& counts) {
  const double total = std::max(std::reduce(counts.begin(), counts.end()), 1e-300);
  Matrix<double> weighted(counts.size(), b.cols);
  for (std::size_t i = 0; i < counts.size(); ++i) {
    for (std::size_t r = 0; r < b.cols; ++r) weighted(i, r) = b(i, r) * (counts[i] / total);
  }
  return product_of(MatrixView<double>{a.data(), counts.size(), a.cols()}.transposed(),
                    weighted.view());
}

}  // namespace

std::vector<Matrix<double>> add_observed_cells(const CpView<double>& model, const Shape& shape,
                                               const CellList& cells,
                                               const UpdateOptions& options) {
  const std::size_t rank = model.weights.size();
  const NormalEquations layout(rank, round_up(rank, NormalEquations::kLine));
  std::vector<Matrix<double>> factors = extended_factors(model, shape);
  std::vector<Matrix<double>> moments;
  std::vector<Matrix<double>> penalties;
  std::vector<std::vector<std::size_t>> by_row;
  for (std::size_t m = 0; m < shape.size(); ++m) {
    moments.push_back(mean_outer_product(factors[m], model.factors[m], options.marginals[m]));
    penalties.push_back(row_penalties(model, m));
    by_row.emplace_back(cells.values.size());
    std::iota(by_row[m].begin(), by_row[m].end(), 0);
    std::ranges::stable_sort(by_row[m], {},
                             [&](std::size_t cell) { return cells.indices[m][cell]; });
  }
  std::vector<Matrix<double>> overlaps = moments;  // Of the new rows with the old.
  std::vector<double> equations(layout.size());
  std::vector<double> terms(rank);
  const ModeOrder modes = newest_first(model, cells);
  for (std::size_t step = 0; step < kUpdateSweeps * modes.size(); ++step) {
    check_interrupt();
    const std::size_t m = modes[step % modes.size()];
    Matrix<double> typical = gram_without(moments, m);
    scale_sides(typical, model.weights, model.weights);
    Matrix<double> overlap = gram_without(overlaps, m);
    scale_sides(overlap, model.weights, model.weights);
    const PosteriorStep rule{
        rank, {}, 0, is_nonnegative(model.data, m), model.data.l1 != 0, penalties[m].data()};
    double* const right = &equations[layout.right_side()];
    for (auto cell = by_row[m].begin(); cell != by_row[m].end();) {
      const Index row = cells.indices[m][*cell];
      std::ranges::fill(equations, 0.0);
      const double old_cells =
          row < model.factors[m].rows ? options.forget * options.marginals[m][row] : 0;
      for (std::size_t r = 0; old_cells > 0 && r < rank; ++r) {
        for (std::size_t s = 0; s < rank; ++s) {
          equations[r * layout.stride + s] = old_cells * typical(r, s);
          right[r] += old_cells * overlap(r, s) * model.factors[m](row, s);
        }
        // The old row has already answered to the penalty.
        right[r] += penalties[m](1, r) * (model.factors[m](row, r) - penalties[m](0, r)) +
                    std::copysign(penalties[m](2, r), model.factors[m](row, r)) *
                        (model.factors[m](row, r) != 0 ? 1 : 0);
      }
      for (; cell != by_row[m].end() && cells.indices[m][*cell] == row; ++cell) {
        std::ranges::copy(model.weights, terms.begin());
        cells.apply_rows(factors, *cell, m, terms);
        for (std::size_t r = 0; r < rank; ++r) {
          right[r] += cells.values[*cell] * terms[r];
          for (std::size_t s = r; s < rank; ++s)
            equations[r * layout.stride + s] += terms[r] * terms[s];
        }
      }
      rule.apply(&factors[m](row, 0), terms.data(), equations.data(), layout, [](auto...) {});
    }
    moments[m] = mean_outer_product(factors[m], factors[m].view(), options.marginals[m]);
    overlaps[m] = mean_outer_product(factors[m], model.factors[m], options.marginals[m]);
  }
  scale_columns(factors[0].data(), factors[0].rows(), rank, model.weights);
  return factors;
}

}  // namespace modeweave::detail
