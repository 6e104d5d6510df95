// Dense fits on the card, and the one test that reaches every kernel.
#include "analysis/low_rank_fills.hpp"
#include "api/card_products.hpp"
#include "api/gradients.hpp"
#include "backends.hpp"
#include "backends/cuda/session.hpp"
#include "reference.hpp"
#include "tubal_reference.hpp"

namespace modeweave::testing {
namespace {

// Of rank 3, with noise.
template <class T>
std::vector<T> planted_array(const Shape& shape, double scale = 1, double noise = 0.01) {
  const Factors<double> factors(shape, 3, 5);
  const std::vector<double> weights = {3, 2, 1};
  std::mt19937_64 random(1);
  std::vector<T> cells;
  for (const double cell : to_dense(CpView<double>{weights, factors.views}))
    cells.push_back(static_cast<T>(scale * (cell + noise * std::normal_distribution()(random))));
  return cells;
}

template <class T>
DeviceArray sent(const T* numbers, std::size_t count) {
  Session session({});
  DeviceArray copy = session.upload(numbers, count * sizeof(T));
  session.finish();
  return copy;
}

class OnCard : public OnBackend, public ::testing::WithParamInterface<Backend> {
 protected:
  void SetUp() override { use(GetParam()); }

  template <class T>
  void expect_the_cpus_fits(const Shape& shape, double scale, double noise = 0.01) {
    const std::vector<T> cells = planted_array<T>(shape, scale, noise);
    const DeviceArray held = sent(cells.data(), cells.size());
    const DenseView<T> host{cells.data(), shape};
    const DenseView<T> resident{held.get<T>(), shape};
    const CpModel<T> model = cp_on_card(resident, 3, {}, resources);
    EXPECT_NEAR(model.fit, cp(host, 3).fit, 2e-4) << shape[0] << " " << scale;
    const std::vector<T> values = to_dense(model.view());
    double errors = 0;
    double squares = 0;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      errors += std::pow((values[i] - cells[i]) / scale, 2);
      squares += std::pow(cells[i] / scale, 2);
    }
    EXPECT_NEAR(model.fit, 1 - std::sqrt(errors / squares), 1e-4);
    const std::vector<std::size_t> ranks(shape.size(), 3);
    EXPECT_NEAR(tucker_on_card(resident, ranks, {}, resources).fit, tucker(host, ranks).fit, 1e-3);
  }
};

TEST_P(OnCard, ArraysOfAnyOrderAndSizeAreFittedWhereTheyLie) {
  for (const Shape& shape : {Shape{40, 30}, Shape{64, 32, 32}, Shape{5, 21, 4, 22, 12}})
    expect_the_cpus_fits<double>(shape, 1);
  expect_the_cpus_fits<double>({9, 8, 7}, 1, 0);
  for (const double scale : {1.0, 1e30, 1e-25}) expect_the_cpus_fits<float>({30, 28, 26}, scale);
}

TEST_P(OnCard, AnArrayThatIsNotFiniteOrAllZerosIsRefused) {
  for (const double cell : {0.0, HUGE_VAL, std::nan("")}) {
    const std::vector<double> cells = {0, 0, cell, 0};
    EXPECT_THROW(cp(DenseView<double>{cells.data(), {2, 2}}, 1, {}, resources),
                 std::invalid_argument);
  }
}

void expect_the_cpus_gradients(const SparseTensor& x, const Resources& on) {
  const Factors<double> factors(x.shape(), 19, 2);
  const std::vector<double> slopes = x.to_coo().values;
  std::vector<DeviceArray> held = {sent(slopes.data(), slopes.size())};
  std::vector<MatrixView<double>> resident;
  for (const Matrix<double>& factor : factors.matrices)
    resident.push_back({held.emplace_back(sent(factor.data(), factor.rows() * 19)).get<double>(),
                        factor.rows(), 19});
  const auto expect_alike = [](const HostOrCard<double>& found, const Matrix<double>& expected) {
    const std::size_t count = expected.rows() * expected.cols();
    EXPECT_LT(largest_error(
                  Session({}).download<double>({std::get<CardMatrix>(found).cells}, count).data(),
                  expected.data(), count),
              1e-11);
  };
  expect_alike(cell_values(x, resident, on), std::get<0>(cell_values(x, factors.views, {})));
  const auto gradients =
      factor_gradients<double>(x, resident, {held[0].get<double>(), slopes.size()}, on);
  for (std::size_t mode = 0; mode < x.order(); ++mode)
    expect_alike(gradients[mode], mttkrp(x, factors.views, mode));
}

TEST_P(OnCard, EveryKernelGivesWhatTheCpuDoes) {
  const WithoutHeuristics alike("wide_core");
  const Shape shape = {5000, 6, 7};
  Cells cells = random_cells(shape, 1500, 1, 3);
  for (auto& [cell, value] : cells) value = 1 + std::round(4 * std::abs(value));
  const SparseTensor x = to_tensor(cells, shape);
  const Factors<double> factors(shape, 3, 1);
  const std::vector<double> weights(3, 2);
  const std::vector<std::int64_t> cell = {5, 1, 2};
  const std::vector<double> array = planted_array<double>({9, 8, 7}, 1, 0);
  const tubal::Tensor cube = random_cube({34, 34, 2}, Scalar::float64, 1).as(Scalar::float64);
  const auto options = [](const Resources& on) {
    return tubal::Options{tubal::NamedTransform::dct, on, tubal::Scheme::batched};
  };
  const auto fitting = [&](CpOptions own) {
    own.max_iters = 4;
    own.starts = 1;
    return [&x, own](const Resources& on) { return cp(x, 2, own, on).fit; };
  };
  const std::function<double(const Resources&)> calls[] = {
      fitting({}),
      fitting({.nonnegative = true}),
      fitting({.loss = Loss::poisson}),
      fitting({.missing = Missing::unknown}),
      fitting({.reg = 0.1}),
      [&](const Resources& on) { return tucker(x, {2, 2, 2}, {.max_iters = 2}, on).fit; },
      [&](const Resources& on) {
        return cp(DenseView<double>{array.data(), {9, 8, 7}}, 3, {.starts = 1}, on).fit;
      },
      [&](const Resources& on) {
        return static_cast<double>(ttv<double>(x, {factors.views[0].data, shape[0]}, 0, on).nnz());
      },
      [&](const Resources& on) {
        return to_dense(ttm(x, factors.views[0].transposed(), 0, on))(1, 1);
      },
      [&](const Resources& on) {
        return Scorer({weights, factors.views})
            .values({cell.data(), 1, 3}, {weights.data(), 1}, on)
            .expected[0];
      },
      [&](const Resources& on) { return tubal::svd(cube, {}, options(on)).s.data<double>()[0]; },
      [&](const Resources& on) {
        return tubal::robust_pca(cube, {1}, options(on)).low_rank.data<double>()[0];
      }};
  for (const auto& call : calls) EXPECT_NEAR(call(resources), call({}), 1e-5) << &call - calls;
  expect_the_cpus_gradients(x, resources);
  GappyArray gappy{{3, 4, 2}, {array.begin(), array.begin() + 24}};
  gappy.cells[5] = NAN;
  const auto backend = make_cuda_tubal_backend(tubal::Scheme::batched, {}, 0);
  fill_by_tubes(*backend, gappy, with_no_gaps(gappy), 2, tubal::TubeBasis::fft);
  if (const auto* const driver = dynamic_cast<EmulatedDriver*>(Gpu::current()->driver.get())) {
    for (const bool& has_run : driver->launched())
      EXPECT_TRUE(has_run) << "kernel " << &has_run - driver->launched().data();
  }
}

INSTANTIATE_TEST_SUITE_P(On, OnCard, ::testing::Values(kSparseBackends[1], kSparseBackends[2]),
                         [](const auto& test) { return test.param.name; });

TEST(Cuda, ADenseIterationWaitsOnceAndTheArrayIsSentOnceAsItIs) {
  const Shape shape = {300, 12, 10};
  const std::vector<double> cells = planted_array<double>(shape, 1, 0.3);
  const DenseView<double> x{cells.data(), shape};
  const EmulatedGpu gpu;
  std::vector<EmulatedDriver::Counts> counts;
  const auto note = [&](std::size_t, double) { counts.push_back(gpu.driver->counts()); };
  const Factors<double> start(shape, 4, 1);
  const Resources on{2, Device::cuda};
  const std::function<void()> fits[] = {
      [&] { cp(x, 4, {.init = start.views, .max_iters = 4, .progress = note}, on); },
      [&] { cp(x, 4, {.max_iters = 4, .tol = 0, .progress = note, .nonnegative = true}, on); },
      [&] { tucker(x, {4, 3, 2}, {.max_iters = 4, .tol = 0, .progress = note}, on); }};
  for (const auto& fit : fits) {
    counts = {gpu.driver->counts()};
    fit();
    EXPECT_EQ(counts.at(3).host_waits - counts[2].host_waits, 1);
    EXPECT_LT(counts[3].bytes - counts[2].bytes, shape[0] * 4 * sizeof(double) / 3);
    EXPECT_LT(gpu.driver->counts().bytes - counts[0].bytes, 1.5 * cells.size() * sizeof(double));
  }
}

}  // namespace
}  // namespace modeweave::testing
