#include "cp/diagnostics.hpp"

#include <numeric>

#include "core/blas.hpp"
#include "cp/columns.hpp"
#include "cp/least_squares.hpp"
#include "cp/residuals.hpp"

namespace modeweave::detail {
namespace {

constexpr double kMostCoreCells = 4e6;
constexpr double kMostCoreWork = 2e10;

// Transposed, so that it has the factor's shape.
Matrix<double> pseudo_inverse(Matrix<double> factor, int threads) {
  const RowRule rule =
      least_squares_rule(gram_of(factor.view(), threads), std::numeric_limits<double>::epsilon());
  for (const Matrix<double>& step : rule.steps) {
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

double core_consistency(const SliceBackend& backend, const Bitif& tensor,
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
  LevelFactors inverses;
  double cells = 1;
  for (const Level& level : tensor.levels) {
    Matrix<double> inverse = pseudo_inverse(model.factors[level.mode], threads);
    scale_columns(inverse.data(), inverse.rows(), rank, shares);
    inverses.add(level, rank);
    pad_rows(inverse.view(), level, inverses.rows.back().data, threads);
    cells *= level.dimension;
  }
  // The stored cells' residuals stand for all, and give the core less its diagonal of ones.
  const bool sampled = model.data.missing == Missing::unknown;
  Matrix<double> core =
      sampled ? backend.core(residuals_of(tensor, model.view(), threads), cells / nnz, inverses)
              : backend.core(tensor, 1, inverses);
  const std::size_t size = core.rows() * core.cols();
  for (std::size_t r = 0; !sampled && r < rank; ++r)
    core.data()[r == 0 ? 0 : r * ((size - 1) / (rank - 1))] -= 1;
  const double squares = std::inner_product(core.data(), core.data() + size, core.data(), 0.0);
  return 100 * (1 - squares / static_cast<double>(rank));
}

}  // namespace modeweave::detail
