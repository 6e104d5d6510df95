// What an iteration or a product costs on the emulated GPU: launches, waits of the host, and bytes.
#include "analysis/low_rank_fills.hpp"
#include "api/card_products.hpp"
#include "backends.hpp"
#include "backends/cuda/session.hpp"
#include "reference.hpp"

namespace modeweave::testing {
namespace {

constexpr Resources kOnCard{2, Device::cuda};
constexpr std::size_t kCountedRank = 4;

struct Budget {
  const char* name;
  CpOptions options;
  std::size_t launches;
};

class IterationCounts : public ::testing::TestWithParam<Budget> {};

TEST_P(IterationCounts, AnIterationWaitsOnceAndMovesNoFactor) {
  const Shape shape = {300, 12, 10};
  Cells cells = random_cells(shape, 2500, 1);
  for (auto& [cell, value] : cells) value = 1 + std::round(4 * std::abs(value));
  const EmulatedGpu gpu;
  std::vector<EmulatedDriver::Counts> counts;
  CpOptions options = GetParam().options;
  options.max_iters = 8;
  options.starts = 1;
  options.progress = [&](std::size_t, double) { counts.push_back(gpu.driver->counts()); };
  cp(to_tensor(cells, shape), kCountedRank, options, kOnCard);
  for (const std::size_t done : {2, 3}) {
    EXPECT_EQ(counts.at(done).host_waits - counts[done - 1].host_waits, 1);
    EXPECT_LE(counts[done].launches - counts[done - 1].launches, GetParam().launches);
    EXPECT_LT(counts[done].bytes - counts[done - 1].bytes,
              shape[0] * kCountedRank * sizeof(double) / 3);
  }
}

INSTANTIATE_TEST_SUITE_P(
    On, IterationCounts,
    ::testing::Values(
        Budget{"LeastSquares", {}, 35}, Budget{"Textbook", {.tol = 0}, 21},
        Budget{"NonNegative", {.nonnegative = true}, 35}, Budget{"Penalised", {.reg = 0.1}, 38},
        Budget{"Poisson", {.loss = Loss::poisson}, 145},
        Budget{"Completion", {.missing = Missing::unknown}, 13},
        Budget{"Gamma", {.loss = Loss::gamma, .missing = Missing::unknown}, 27},
        Budget{"Huber", {.loss = Loss::huber, .missing = Missing::unknown, .validation = 0}, 11}),
    [](const auto& test) { return test.param.name; });

TEST(Cuda, ATuckerIterationWaitsOnceAndMovesOnlyTheCore) {
  const Shape shape = {5000, 12, 10};
  const SparseTensor x = to_tensor(random_cells(shape, 900, 1), shape);
  TuckerOptions options{.max_iters = 3, .tol = 0};
  const double expected = tucker(x, {6, 2, 3}, options).fit;
  const EmulatedGpu gpu;
  std::vector<EmulatedDriver::Counts> counts;
  options.progress = [&](std::size_t, double) { counts.push_back(gpu.driver->counts()); };
  EXPECT_NEAR(tucker(x, {6, 2, 3}, options, kOnCard).fit, expected, 1e-9);
  EXPECT_EQ(counts.at(2).host_waits - counts[1].host_waits, 1);
  EXPECT_LE(counts[2].launches - counts[1].launches, 81);
  EXPECT_EQ(counts[2].bytes - counts[1].bytes,
            6 * 2 * 3 * sizeof(double) + 3 * 4 * 4 * sizeof(int));
}

TEST(Cuda, FillingMovesAnArrayOnlyAtItsStartAndEnd) {
  GappyArray x{{4, 5, 6}, {}};
  for (int cell = 0; cell < 120; ++cell)
    x.cells.push_back(cell % 7 == 0 ? NAN : (1 + std::floor(cell / 6.0)) * (1 + cell % 6));
  const EmulatedGpu gpu;
  const auto counts_for = [&](Index copies) {
    GappyArray longer{{4 * copies, 5, 6}, {}};
    for (std::size_t n = 0; n < copies; ++n)
      longer.cells.insert(longer.cells.end(), x.cells.begin(), x.cells.end());
    const auto backend = make_cuda_tubal_backend(tubal::Scheme::batched, {}, 0);
    const EmulatedDriver::Counts before = gpu.driver->counts();
    fill_by_tubes(*backend, longer, with_no_gaps(longer), 2, tubal::TubeBasis::fft);
    return std::pair{gpu.driver->counts().bytes - before.bytes,
                     gpu.driver->counts().host_waits - before.host_waits};
  };
  const auto [bytes, waits] = counts_for(2);
  // The data, the guess and the rearrangement go up, and the result comes down.
  EXPECT_NEAR(counts_for(12).first - bytes, 4 * 1200 * sizeof(double), 1200 * sizeof(double));
  EXPECT_LE(waits, 8 * 50 + 3) << "over its 50 steps";
}

TEST(Cuda, ScoringMatchesTheCpuAndSendsItsModelOnce) {
  const Shape shape = {300, 12, 10};
  const Factors<double> factors(shape, 19, 1);
  const std::vector<double> weights(19, 2);
  const std::vector<std::int64_t> indices = {5, 1, 2, 299, kUnseenIndex, 9, 0, 11, kAverageIndex};
  const CellIndices cells{indices.data(), 3, 3};
  const std::vector<double> observed = {3, 0, NAN};
  const EmulatedGpu gpu;
  const Scorer scorer({weights, factors.views, {.loss = Loss::poisson}});
  const auto expect_alike = [](const Scores& actual, const Scores& expected) {
    EXPECT_LT(largest_error(actual.surprise.data(), expected.surprise.data(), 3), 1e-12);
    EXPECT_LT(largest_error(actual.expected.data(), expected.expected.data(), 3), 1e-12);
    EXPECT_EQ(actual.reason, expected.reason);
  };
  expect_alike(scorer.values(cells, observed, kOnCard), scorer.values(cells, observed));
  const EmulatedDriver::Counts before = gpu.driver->counts();
  expect_alike(scorer.events(cells, kOnCard), scorer.events(cells));
  EXPECT_EQ(gpu.driver->counts().launches - before.launches, 1);
  EXPECT_EQ(gpu.driver->counts().bytes - before.bytes, (9 + 8) * sizeof(double));
}

class Resident : public ::testing::Test {
 protected:
  Resident() {
    for (const Matrix<double>& factor : factors.matrices) {
      const DeviceArray& cells =
          held.emplace_back(Session({}).upload(factor.data(), factor.rows() * 3 * sizeof(double)));
      on_card.push_back({cells.get<double>(), factor.rows(), 3});
    }
  }

  template <class T>
  static std::vector<T> read(const CardMatrix& matrix) {
    return Session({}).download<T>({matrix.cells}, matrix.rows * matrix.cols);
  }

  EmulatedGpu gpu;
  const Shape shape = {5000, 6, 30};
  const Cells cells = random_cells(shape, 900, 1);
  const SparseTensor x = to_tensor(cells, shape).to(kOnCard);
  const Factors<double> factors{shape, 3, 2};
  std::vector<DeviceArray> held;
  std::vector<MatrixView<double>> on_card;
};

TEST_F(Resident, MttkrpMovesNothing) {
  for (const std::size_t mode : {0, 2}) {
    const std::size_t before = gpu.driver->counts().bytes;
    const CardMatrix result = mttkrp_on_card(x, on_card, mode, kOnCard);
    EXPECT_EQ(gpu.driver->counts().bytes, before);
    const Matrix<double> expected = reference_mttkrp(cells, factors.views, mode);
    EXPECT_LT(
        largest_error(read<double>(result).data(), expected.data(), std::size_t{shape[mode]} * 3),
        1e-12);
  }
}

TEST_F(Resident, TtmMovesOnlyItsCounts) {
  const std::size_t before = gpu.driver->counts().bytes;
  const CardFibers fibers = ttm_on_card(x, on_card[1].transposed(), 1, kOnCard);
  EXPECT_EQ(gpu.driver->counts().bytes - before, 2 * sizeof(Counter));
  const auto expected = reference_ttm(cells, factors.views[1].transposed(), 1);
  const std::vector<std::int64_t> coords = read<std::int64_t>(fibers.coords);
  const std::vector<double> values = read<double>(fibers.values);
  ASSERT_EQ(fibers.values.rows, expected.size());
  for (std::size_t f = 0; f < expected.size(); ++f)
    EXPECT_LT(
        largest_error(&values[3 * f], expected.at({coords[2 * f], coords[2 * f + 1]}).data(), 3),
        1e-12);
}

TEST_F(Resident, TtvReadsItsVectorOnTheCard) {
  const std::span<const double> vector(factors.views[0].data, shape[0]);
  const Cells actual =
      to_cells(ttv_on_card<double>(x, {{on_card[0].data, shape[0]}}, {0}, kOnCard));
  for (const auto& [cell, sum] : to_cells(ttv(x.to({}), vector, 0)))
    EXPECT_NEAR(actual.at(cell), sum, 1e-12);
}

TEST_F(Resident, ATensorTakesItsWorkToItsCardAndIsNotSentAgain) {
  const auto cost_of = [&](const SparseTensor& tensor, const Resources& on) {
    const std::size_t before = gpu.driver->counts().bytes;
    cp(tensor, 2, {.max_iters = 1, .tol = 0}, on);
    return gpu.driver->counts().bytes - before;
  };
  EXPECT_EQ(cost_of(x.to({}), {}), 0);
  EXPECT_GT(cost_of(x, {}), 0);
  EXPECT_GT(cost_of(x.to({}), kOnCard), cost_of(x, {}) + Bitif::of(x).stream.size);
}

TEST_F(Resident, AnOperandThatIsNotFiniteIsRefused) {
  const std::vector<double> bad(18, NAN);
  held[1] = Session({}).upload(bad.data(), bad.size() * sizeof(double));
  on_card[1].data = held[1].get<double>();
  EXPECT_THROW(mttkrp_on_card(x, on_card, 0, kOnCard), std::invalid_argument);
}

TEST_F(Resident, AFreedResultIsNotUsedAgainBeforeAWait) {
  CardMatrix result = mttkrp_on_card(x, on_card, 2, kOnCard);
  Session session({});
  const void* const place = std::exchange(result.cells, nullptr).get();
  std::vector<DeviceArray> taken;
  const auto is_taken_again = [&] {
    for (int n = 0; n < 4; ++n) {
      if (taken.emplace_back(session.allocate(result.rows * 3, Scalar::float64)).get() == place)
        return true;
    }
    return false;
  };
  EXPECT_FALSE(is_taken_again());
  session.finish();
  EXPECT_TRUE(is_taken_again());
}

TEST(Cuda, WorkGoesToTheCardThatIsNamed) {
  const EmulatedGpu first;
  const EmulatedGpu second({}, SIZE_MAX, 1);
  const SparseTensor x = to_tensor(random_cells({5, 6, 7}, 50, 1), {5, 6, 7});
  cp(x.to({1, Device::cuda, 1}), 2, {.max_iters = 1});
  EXPECT_EQ(first.driver->counts().launches, 0);
  EXPECT_GT(second.driver->counts().launches, 0);
  EXPECT_THROW(cp(x, 2, {}, {1, Device::cuda, 2}), DeviceError);
}

}  // namespace
}  // namespace modeweave::testing
