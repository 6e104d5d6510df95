// The models beyond ALS, on long and skewed modes, where the sanitizers can watch them.
#include <unistd.h>

#include <numeric>

#include "io/external_build.hpp"
#include "reference.hpp"

namespace modeweave::testing {
namespace {

class Models : public ::testing::TestWithParam<const char*> {
 protected:
  Models() {
    for (auto& [cell, value] : cells) value = std::ceil(3 * std::abs(value));
  }

  static double value_at(const CpModel<double>& model, const Cell& cell) {
    const CpView<double> view = model.view();
    double value = 0;
    for (std::size_t r = 0; r < view.weights.size(); ++r)
      value += view.weights[r] * product_at(view.factors, cell, r);
    return value;
  }

  const SimdCap cap{GetParam()};
  const Resources three{.threads = 3};
  const Shape shape = {5000, 7, 30};
  Cells cells = random_cells(shape, 4000, 1, 3);
};

TEST_P(Models, PoissonReportsTheLogLikelihoodOfItsFactors) {
  const auto model = cp(to_tensor(cells, shape), 9, {.max_iters = 2, .loss = Loss::poisson}, three);
  double expected = 0;
  for (const auto& [cell, count] : cells)
    expected += count * std::log(value_at(model, cell)) - count;
  EXPECT_NEAR(model.log_likelihood, expected, 1e-4 * std::abs(expected));
}

TEST_P(Models, CompletionReportsItsFitOverStoredCells) {
  const SparseTensor x = to_tensor(cells, shape);
  for (const bool nonnegative : {false, true}) {
    const CpOptions options{
        .max_iters = 6, .tol = 0.1, .nonnegative = nonnegative, .missing = Missing::unknown};
    const auto model = cp(x, 3, options, three);
    double error = 0;
    double norm = 0;
    for (const auto& [cell, value] : cells) {
      error += std::pow(value - value_at(model, cell), 2);
      norm += value * value;
    }
    EXPECT_NEAR(model.fit, 1 - std::sqrt(error / norm), 1e-9);
    const std::vector<double> slices = slice_errors(model.view(), x, 0, three);
    EXPECT_NEAR(std::inner_product(slices.begin(), slices.end(), slices.begin(), 0.0), error, 1e-6);
  }
}

TEST_P(Models, ProjectingTheDataGivesBackTheLastFactorOfANonNegativeFit) {
  const SparseTensor x = to_tensor(cells, shape);
  const auto model = cp(x, 2, {.max_iters = 20, .nonnegative = true}, three);
  const Matrix<double> rows = project(model.view(), x, 0, three);
  EXPECT_LT(largest_error(rows.data(), model.factors[0].data(), 2 * rows.rows()), 1e-4);
}

TEST_P(Models, TuckersCoreIsTheTensorTimesItsFactors) {
  const TuckerModel model = tucker(to_tensor(cells, shape), {9, 2, 3}, {.max_iters = 1}, three);
  std::vector<double> core(54);
  for (const auto& [cell, value] : cells) {
    for (std::size_t i = 0; i < core.size(); ++i) {
      core[i] += value * model.factors[0](cell[0], i / 6) * model.factors[1](cell[1], i / 3 % 2) *
                 model.factors[2](cell[2], i % 3);
    }
  }
  EXPECT_LT(largest_error(model.core.data(), core.data(), core.size()), 1e-10);
}

INSTANTIATE_TEST_SUITE_P(EachSimdLevel, Models, ::testing::ValuesIn(kSimdLevels));

TEST(RankChoice, FindsTheRankOfAnExactModel) {
  const Shape shape = {12, 11, 10};
  const Factors<double> factors(shape, 2, 0);
  Cells cells = random_cells(shape, 20000, 0);
  for (auto& [cell, value] : cells)
    value = product_at(factors.views, cell, 0) + product_at(factors.views, cell, 1);
  EXPECT_EQ(choose_rank(to_tensor(cells, shape), {1, 2, 3}, 2).best, 2);
}

TEST(LongRuns, SortingOnTheDiskAndResumingChangeNothing) {
  const Shape shape = {5000, 70, 30};
  const Cells cells = random_cells(shape, 20000, 2, 2);
  const SparseTensor x = to_tensor(cells, shape);
  const auto stem = ::testing::TempDir() + "long_runs_" + std::to_string(getpid());
  detail::BitifSource source(detail::Bitif::of(x));
  detail::build_on_disk(source, {}, 300'000, stem + ".bitif");
  EXPECT_EQ(to_cells(read(stem + ".bitif")), cells);

  cp(x, 3, {.max_iters = 2, .tol = 0, .checkpoint = stem});
  EXPECT_EQ(cp(x, 3, {.max_iters = 4, .tol = 0, .checkpoint = stem, .resume = true}).history,
            cp(x, 3, {.max_iters = 4, .tol = 0}).history);
  std::filesystem::remove(stem);
  std::filesystem::remove(stem + ".bitif");
}

}  // namespace
}  // namespace modeweave::testing
