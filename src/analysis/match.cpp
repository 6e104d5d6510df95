#include "core/blas.hpp"
#include "core/converted.hpp"
#include "core/errors.hpp"
#include "core/interrupts.hpp"
#include "core/shape.hpp"
#include "models/cp/columns.hpp"
#include "modeweave/analysis.hpp"

namespace modeweave {

using namespace detail;

namespace {

// The Hungarian method, by shortest augmenting paths. Gives each column's row, for the greatest
// sum.
std::vector<std::size_t> best_assignment(const Matrix<double>& gains) {
  const std::size_t size = gains.rows();
  const std::size_t none = size;  // Also a spare column, where each path begins.
  std::vector<double> row_prices(size);
  std::vector<double> prices(size + 1);
  std::vector<std::size_t> row_of(size + 1, none);
  std::vector<std::size_t> before(size);
  for (std::size_t row = 0; row < size; ++row) {
    check_interrupt();
    std::vector<double> slack(size, HUGE_VAL);
    std::vector<bool> reached(size + 1);
    std::size_t column = none;
    for (row_of[none] = row; row_of[column] != none;) {
      reached[column] = true;
      const std::size_t from = row_of[column];
      std::size_t nearest = none;
      for (std::size_t j = 0; j < size; ++j) {
        if (reached[j]) continue;
        const double cost = -gains(from, j) - row_prices[from] - prices[j];
        if (cost < slack[j]) std::tie(slack[j], before[j]) = std::pair(cost, column);
        if (nearest == none || slack[j] < slack[nearest]) nearest = j;
      }
      const double step = slack[nearest];
      for (std::size_t j = 0; j <= size; ++j) {
        (reached[j] ? prices[j] : slack[j]) -= step;
        if (reached[j]) row_prices[row_of[j]] += step;
      }
      column = nearest;
    }
    for (; column != none; column = before[column]) row_of[column] = row_of[before[column]];
  }
  row_of.pop_back();
  return row_of;
}

Matrix<double> unit_columns(MatrixView<double> factor) {
  check_matrix(factor, factor.rows, factor.cols, "a factor");
  std::vector<double> scales = column_norms(factor);
  for (double& scale : scales) scale = scale > 0 ? 1 / scale : 0;
  Matrix<double> units = converted<double>(factor);
  scale_columns(units.data(), units.rows(), units.cols(), scales);
  return units;
}

}  // namespace

Match match(const CpView<double>& a, const CpView<double>& b) {
  if (a.factors.size() != b.factors.size())
    refuse("one model has ", a.factors.size(), " modes, but the other has ", b.factors.size());
  const std::size_t ours = a.weights.size();
  const std::size_t theirs = b.weights.size();
  check_rank(ours);
  check_rank(theirs);
  const std::size_t size = std::max(ours, theirs);
  const SerialBlas serial_blas;
  Matrix<double> scores(size, size, 1);  // A row for each of b's components.
  std::vector<Matrix<double>> by_mode;
  for (std::size_t mode = 0; mode < a.factors.size(); ++mode) {
    if (a.factors[mode].rows != b.factors[mode].rows)
      refuse("mode ", mode, " has dimension ", a.factors[mode].rows, " in one model, but ",
             b.factors[mode].rows, " in the other");
    if (a.factors[mode].cols != ours || b.factors[mode].cols != theirs)
      refuse("a factor does not match the weights");
    Matrix<double>& cosines = by_mode.emplace_back(size, size, 0);
    multiply(unit_columns(b.factors[mode]).view().transposed(),
             unit_columns(a.factors[mode]).view(), cosines.data(), size);
    for (std::size_t i = 0; i < size * size; ++i)
      scores.data()[i] *= cosines.data()[i] = std::min(std::abs(cosines.data()[i]), 1.0);
  }
  const std::vector<std::size_t> partners = best_assignment(scores);
  Match found;
  found.congruence = Matrix<double>(ours, by_mode.size());
  for (std::size_t r = 0; r < ours; ++r) {
    for (std::size_t mode = 0; mode < by_mode.size(); ++mode)
      found.congruence(r, mode) = by_mode[mode](partners[r], r);
    found.score += scores(partners[r], r) / static_cast<double>(std::min(ours, theirs));
    found.order.push_back(partners[r] < theirs ? static_cast<std::int64_t>(partners[r]) : -1);
  }
  found.score = std::min(found.score, 1.0);
  return found;
}

}  // namespace modeweave
