// A Poisson model holds each index's events, split among the components. Those stay as they are,
// and EM splits the new events.
#include <cmath>

#include "analysis/updates.hpp"
#include "core/interrupts.hpp"
#include "core/simd.hpp"
#include "models/cp/columns.hpp"

namespace modeweave::detail {
namespace {

constexpr int kMostSplits = 30;
constexpr double kSettledShare = 1e-3;
// Each index is lent this many events, so that a component can take one that it has never had.
constexpr double kLentEvents = 0.01;

// Renumbers the indices by first appearance, and gives the old numbers.
std::vector<Index> renumber(std::vector<Index>& indices, Index dimension) {
  std::vector<Index> places(dimension, 0);
  std::vector<Index> used;
  for (Index& index : indices) {
    if (places[index] == 0) {
      used.push_back(index);
      places[index] = static_cast<Index>(used.size());
    }
    index = places[index] - 1;
  }
  return used;
}

// Each cell's events go to the components in proportion to weights times rows.
std::vector<Matrix<double>> split_events(const CellList& cells, const std::vector<double>& weights,
                                         const std::vector<Matrix<double>>& rows) {
  std::vector<Matrix<double>> split;
  for (const Matrix<double>& mode : rows) split.emplace_back(mode.rows(), mode.cols(), 0.0);
  std::vector<double> terms(weights.size());
  vectorized([&] {
    for (std::size_t cell = 0; cell < cells.values.size(); ++cell) {
      std::ranges::copy(weights, terms.begin());
      cells.apply_rows(rows, cell, rows.size(), terms);
      const double part = cells.values[cell] / (std::reduce(terms.begin(), terms.end()) + 1e-290);
      for (std::size_t m = 0; m < rows.size(); ++m) {
        double* const row = &split[m](cells.indices[m][cell], 0);
        for (std::size_t r = 0; r < terms.size(); ++r) row[r] += part * terms[r];
      }
    }
  });
  return split;
}

}  // namespace

std::vector<Matrix<double>> add_events(const CpView<double>& faded, const Shape& shape,
                                       CellList cells) {
  const std::size_t rank = faded.weights.size();
  const std::size_t order = shape.size();
  if (const auto negative = std::ranges::count_if(cells.values, [](double x) { return x < 0; }))
    refuse("a Poisson model needs counts, but ", negative, " of the values are negative");
  const std::vector<double> old_totals = component_totals(faded);
  std::vector<Matrix<double>> events;
  std::vector<std::vector<Index>> used;
  std::vector<Matrix<double>> fresh;
  for (std::size_t m = 0; m < order; ++m) {
    const MatrixView<double> factor = faded.factors[m];
    std::vector<double> scales = column_sums(factor);
    for (std::size_t r = 0; r < rank; ++r)
      scales[r] = scales[r] > 0 ? old_totals[r] / scales[r] : 0;
    events.emplace_back(shape[m], rank, 0.0);
    for (std::size_t i = 0; i < factor.rows; ++i) {
      for (std::size_t r = 0; r < rank; ++r) events[m](i, r) = factor(i, r) * scales[r];
    }
    used.push_back(renumber(cells.indices[m], shape[m]));
    fresh.emplace_back(used[m].size(), rank, 0.0);
  }

  const double added = std::reduce(cells.values.begin(), cells.values.end());
  std::vector<double> totals = old_totals;
  std::vector<Matrix<double>> shares = fresh;
  for (int step = 0; step < kMostSplits; ++step) {
    check_interrupt();
    const double lent = kLentEvents / std::reduce(totals.begin(), totals.end());
    for (std::size_t m = 0; m < order; ++m) {
      for (std::size_t i = 0; i < used[m].size(); ++i) {
        for (std::size_t r = 0; r < rank; ++r)
          shares[m](i, r) =
              (events[m](used[m][i], r) + fresh[m](i, r)) / (totals[r] + 1e-300) + lent;
      }
    }
    const std::vector<Matrix<double>> before =
        std::exchange(fresh, split_events(cells, totals, shares));
    std::ranges::transform(old_totals, column_sums(fresh[0].view()), totals.begin(), std::plus{});
    double moved = 0;
    for (std::size_t m = 0; m < order; ++m) {
      for (std::size_t i = 0; i < used[m].size() * rank; ++i)
        moved += std::abs(fresh[m].data()[i] - before[m].data()[i]);
    }
    if (moved <= kSettledShare * added) break;
  }

  for (double& total : totals) total = total > 0 ? 1 / total : 0;
  for (std::size_t m = 0; m < order; ++m) {
    for (std::size_t i = 0; i < used[m].size(); ++i) {
      for (std::size_t r = 0; r < rank; ++r) events[m](used[m][i], r) += fresh[m](i, r);
    }
    if (m != 0) scale_columns(events[m].data(), events[m].rows(), rank, totals);
  }
  return events;
}

}  // namespace modeweave::detail
