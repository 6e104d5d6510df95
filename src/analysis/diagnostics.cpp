#include "analysis/diagnostics.hpp"

#include <numeric>

#include "core/blas.hpp"
#include "core/converted.hpp"
#include "dense/factors.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/least_squares.hpp"
#include "models/cp/predict.hpp"

namespace modeweave::detail {
namespace {

constexpr double kMostCoreCells = 4e6;
constexpr double kMostCoreWork = 2e10;

// Transposed, so that it has the factor's shape.
Matrix<double> pseudo_inverse(Matrix<double> factor, int threads) {
  const std::vector<Matrix<double>> steps =
      least_squares_steps(gram_of(factor.view(), threads), std::numeric_limits<double>::epsilon());
  for (const Matrix<double>& step : steps) {
    Matrix<double> next(factor.rows(), factor.cols());
    multiply(factor.view(), step.view(), next.data(), next.cols());
    factor = std::move(next);
  }
  return factor;
}

}  // namespace

std::vector<double> leverages(MatrixView<double> factor, MatrixView<double> rows) {
  check_size(rows.rows, rows.cols, rows.rows, factor.cols, "the rows");
  const SerialBlas serial_blas;
  // The pseudo-inverse is the factor times the inverse of its Gram matrix, so this is that inverse.
  const Matrix<double> inverse = pseudo_inverse(converted<double>(factor), 1);
  const Matrix<double> solved = times(rows, cross_product(inverse, inverse).view());
  std::vector<double> diagonal(rows.rows);
  for (std::size_t i = 0; i < rows.rows; ++i) {
    for (std::size_t r = 0; r < rows.cols; ++r) diagonal[i] += rows(i, r) * solved(i, r);
  }
  return diagonal;
}

std::vector<double> explained_by_component(const CpView<double>& model, const SparseTensor& x) {
  if (shape_of(model) != x.shape()) refuse("the tensor has another shape than the model");
  const Coo<double> cells = x.to_coo();
  const double norm = std::sqrt(inner_product(cells.values, cells.values));
  std::vector<double> sizes;
  for (const double weight : model.weights) sizes.push_back(weight / norm);
  std::vector<double> shares(sizes.size());
  for (std::size_t cell = 0; model.data.missing == Missing::unknown && cell < cells.values.size();
       ++cell) {
    for (std::size_t r = 0; r < sizes.size(); ++r) {
      double term = sizes[r];
      for (std::size_t m = 0; m < x.order(); ++m)
        term *= model.factors[m](static_cast<std::size_t>(cells.coords(cell, m)), r);
      shares[r] += term * term;
    }
  }
  if (model.data.missing == Missing::unknown) return shares;
  for (const MatrixView<double>& factor : model.factors)
    std::ranges::transform(sizes, column_norms(factor), sizes.begin(), std::multiplies{});
  std::ranges::transform(sizes, sizes, shares.begin(), std::multiplies{});
  return shares;
}

std::vector<double> component_shares(const CpView<double>& model) {
  std::vector<double> shares = component_totals(model);
  if (!is_likelihood(model.data.loss)) {
    const double largest = std::max(std::ranges::max(model.weights), 1e-300);
    for (std::size_t r = 0; r < shares.size(); ++r)
      shares[r] = std::pow(model.weights[r] / largest, 2);
    for (const MatrixView<double>& factor : model.factors) {
      const std::vector<double> norms = column_norms(factor);
      for (std::size_t r = 0; r < shares.size(); ++r) shares[r] *= norms[r] * norms[r];
    }
  }
  const double total = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share = total > 0 ? share / total : 0;
  return shares;
}

double core_consistency(const EngineMaker& make_engine, const Bitif& tensor,
                        const CpView<double>& model, int threads) {
  const auto nnz = static_cast<double>(tensor.nnz);
  if (std::pow(model.weights.size(), tensor.order() - 1) * nnz > kMostCoreWork) return std::nan("");
  if (model.data.missing == Missing::zero)
    return core_consistency(*make_engine(tensor, 0), 1, false, model, threads);
  // The stored cells' residuals stand for all, and give the core less its diagonal of ones.
  const Bitif residuals = residuals_of(tensor, model, threads);
  return core_consistency(*make_engine(residuals, 0), cells_in(tensor.shape) / nnz, true, model,
                          threads);
}

double core_consistency(Engine<double>& engine, double scale, bool are_residuals,
                        const CpView<double>& model, int threads) {
  const std::size_t rank = model.weights.size();
  const auto order = static_cast<double>(model.factors.size());
  if (std::pow(rank, order) > kMostCoreCells || std::ranges::min(model.weights) <= 0 ||
      model.data.loss == Loss::bernoulli)
    return std::nan("");

  std::vector<double> shares;
  for (const double weight : model.weights) shares.push_back(std::pow(weight, -1 / order));
  std::vector<std::vector<double>> norms;
  for (const MatrixView<double>& factor : model.factors) {
    for (std::size_t r = 0; const double norm : norms.emplace_back(column_norms(factor)))
      shares[r++] *= std::pow(norm, -1 / order);
  }
  const auto chain = engine.ttm_chain(std::vector(model.factors.size(), rank), DType::float64);
  scale /= engine.value_scale().scale;
  for (double& share : shares) share *= std::pow(scale, 1 / order);
  for (std::size_t mode = 0; mode < model.factors.size(); ++mode) {
    Matrix<double> inverse = pseudo_inverse(converted<double>(model.factors[mode]), threads);
    scale_columns(inverse.data(), inverse.rows(), rank, norms[mode]);
    scale_columns(inverse.data(), inverse.rows(), rank, shares);
    chain->set_factor(mode, inverse.view());
  }
  chain->leave_out(chain->mode_order()[0], false);
  Matrix<double> core = chain->core();
  const std::size_t size = core.rows() * core.cols();
  for (std::size_t r = 0; !are_residuals && r < rank; ++r)
    core.data()[r == 0 ? 0 : r * ((size - 1) / (rank - 1))] -= 1;
  const double squares = std::inner_product(core.data(), core.data() + size, core.data(), 0.0);
  return 100 * (1 - squares / static_cast<double>(rank));
}

}  // namespace modeweave::detail
