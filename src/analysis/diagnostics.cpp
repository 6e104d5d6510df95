#include "analysis/diagnostics.hpp"

#include <numeric>

#include "core/blas.hpp"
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

double factor_match_score(const CpModel<double>& a, const CpModel<double>& b) {
  const std::size_t rank = a.weights.size();
  Matrix<double> scores(rank, rank, 1);
  Matrix<double> cosines(rank, rank);
  for (std::size_t mode = 0; mode < a.factors.size(); ++mode) {
    multiply(a.factors[mode].view().transposed(), b.factors[mode].view(), cosines.data(), rank);
    for (std::size_t i = 0; i < rank * rank; ++i) scores.data()[i] *= std::abs(cosines.data()[i]);
  }
  double total = 0;
  for (std::size_t matched = 0; matched < rank; ++matched) {
    const double* best = std::max_element(scores.data(), scores.data() + rank * rank);
    const auto place = static_cast<std::size_t>(best - scores.data());
    total += std::min(*best, 1.0);
    for (std::size_t r = 0; r < rank; ++r) scores(place / rank, r) = scores(r, place % rank) = -1;
  }
  return total / static_cast<double>(rank);
}

double core_consistency(const EngineMaker& make_engine, const Bitif& tensor,
                        const CpModel<double>& model, int threads) {
  const std::size_t rank = model.weights.size();
  const auto order = static_cast<double>(tensor.order());
  const auto nnz = static_cast<double>(tensor.nnz);
  const double core_cells = std::pow(rank, order);
  if (core_cells > kMostCoreCells || core_cells / static_cast<double>(rank) * nnz > kMostCoreWork ||
      model.weights.back() == 0)
    return std::nan("");

  std::vector<double> shares;
  for (const double weight : model.weights) shares.push_back(std::pow(weight, -1 / order));
  // The stored cells' residuals stand for all, and give the core less its diagonal of ones.
  const bool sampled = model.data.missing == Missing::unknown;
  const Bitif residuals = sampled ? residuals_of(tensor, model.view(), threads) : Bitif{};
  const std::unique_ptr<Engine<double>> engine = make_engine(sampled ? residuals : tensor, 0);
  const auto chain = engine->ttm_chain(std::vector(tensor.order(), rank), DType::float64);
  const double scale = (sampled ? cells_in(tensor.shape) / nnz : 1) / engine->value_scale().scale;
  for (double& share : shares) share *= std::pow(scale, 1 / order);
  for (std::size_t mode = 0; mode < tensor.order(); ++mode) {
    Matrix<double> inverse = pseudo_inverse(model.factors[mode], threads);
    scale_columns(inverse.data(), inverse.rows(), rank, shares);
    chain->set_factor(mode, inverse.view());
  }
  chain->leave_out(chain->mode_order()[0], false);
  Matrix<double> core = chain->core();
  const std::size_t size = core.rows() * core.cols();
  for (std::size_t r = 0; !sampled && r < rank; ++r)
    core.data()[r == 0 ? 0 : r * ((size - 1) / (rank - 1))] -= 1;
  const double squares = std::inner_product(core.data(), core.data() + size, core.data(), 0.0);
  return 100 * (1 - squares / static_cast<double>(rank));
}

}  // namespace modeweave::detail
