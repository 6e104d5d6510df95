#include "models/tucker/standard_form.hpp"

#include <cmath>

#include "core/blas.hpp"
#include "core/converted.hpp"

namespace modeweave::detail {
namespace {

// The permutation that sorts the diagonal, which is of minus the slices' squared norms.
Matrix<double> sorting(const Matrix<double>& products) {
  ModeOrder order = natural_order(products.rows());
  std::ranges::stable_sort(order, {}, [&](std::size_t r) { return products(r, r); });
  Matrix<double> turn(order.size(), order.size(), 0);
  for (std::size_t r = 0; r < order.size(); ++r) turn(r, order[r]) = 1;
  return turn;
}

// Turns a factor so that the core's slices fall and, if they may be, are orthogonal. Its columns
// then lean positive.
void turn_factor(Core& core, std::size_t mode, Matrix<double>& columns, bool nonnegative) {
  const Matrix<double> slices = core.unfolded(mode);
  const std::size_t rank = slices.rows();
  Matrix<double> turn(rank, rank);
  multiply(slices.view(), slices.view().transposed(), turn.data(), rank, -1.0);
  if (nonnegative) {
    turn = sorting(turn);
  } else {
    diagonalize(turn);
  }
  Matrix<double> turned(rank, columns.cols());
  multiply(turn.view(), columns.view(), turned.data(), turned.cols());
  for (std::size_t r = 0; r < rank; ++r) {
    const std::span column(&turned(r, 0), turned.cols());
    double signed_squares = 0;
    for (const double number : column) signed_squares += number * std::abs(number);
    if (signed_squares >= 0) continue;
    for (double& number : column) number = -number;
    for (double& number : std::span(&turn(r, 0), rank)) number = -number;
  }
  core.multiply_axis(mode, turn.view());
  columns = std::move(turned);
}

}  // namespace

Matrix<double> identity_matrix(std::size_t size) {
  Matrix<double> identity(size, size, 0);
  for (std::size_t i = 0; i < size; ++i) identity(i, i) = 1;
  return identity;
}

TuckerModel in_standard_form(Core core, std::vector<Matrix<double>> columns, double scale,
                             Trace trace, const TuckerFit& fit) {
  TuckerModel model;
  for (std::size_t mode = 0; mode < columns.size(); ++mode) {
    if (!fit.is_whole(mode)) turn_factor(core, mode, columns[mode], fit.options.nonnegative);
    model.factors.push_back(
        converted<double>(std::exchange(columns[mode], {}).view().transposed()));
  }
  model.core = std::move(core.cells);
  for (double& cell : model.core) {
    cell /= scale;
    if (!std::isfinite(cell)) refuse("the model's core overflows float64; scale the values down");
  }
  model.fit = trace.history.back();
  model.iterations = trace.history.size();
  model.stop_reason = trace.stop_reason;
  model.settings = std::move(trace.settings);
  model.history = std::move(trace.history);
  if (model.stop_reason == StopReason::max_iters && fit.options.tol > 0)
    model.warnings = {concat("the fit had not converged after ", model.iterations,
                             " iterations; raise max_iters")};
  return model;
}

}  // namespace modeweave::detail
