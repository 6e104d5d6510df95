// Every model on every back end, in both precisions. A pair matches the plain code, or else the
// support table says that it is refused.
#include <unistd.h>
#include <atomic>

#include "backends.hpp"
#include "model_reference.hpp"
#include "models/cp/arguments.hpp"
#include "thread_team.hpp"

namespace modeweave::testing {
namespace {

struct Place {
  const char* name;
  Backend::Kind kind = Backend::cpu;
  bool is_dense = false;
  bool is_fpga = false;
  int processes = 1;
};

constexpr Place kPlaces[] = {{.name = "Cpu"},
                             {.name = "CpuDense", .is_dense = true},
                             {.name = "Mpi", .processes = 3},
                             {.name = "Emulated", .kind = Backend::emulated},
                             {.name = "EmulatedDense", .kind = Backend::emulated, .is_dense = true},
                             {.name = "Gpu", .kind = Backend::gpu},
                             {.name = "FpgaSim", .is_fpga = true},
                             {.name = "EmulatedMpi", .kind = Backend::emulated, .processes = 2},
                             {.name = "GpuDense", .kind = Backend::gpu, .is_dense = true}};

struct Kind {
  const char* name;
  CpOptions options;
};

// The penalised fits that take zeros move size between modes after an iteration, and PlainCp does
// not.
std::vector<Kind> kinds() {
  constexpr Missing unknown = Missing::unknown;
  return {
      {"LeastSquares", {.max_iters = 3}},
      {"NonNegative", {.max_iters = 3, .nonnegative = true}},
      {"Penalised", {.max_iters = 1, .reg = 2, .l1 = 3}},
      {"Poisson", {.max_iters = 2, .loss = Loss::poisson}},
      {"Completion", {.max_iters = 3, .missing = unknown}},
      {"NonNegativeCompletion", {.max_iters = 3, .nonnegative = true, .missing = unknown}},
      {"PenalisedCompletion", {.max_iters = 3, .missing = unknown, .reg = 2, .l1 = 3}},
      {"Huber", {.max_iters = 3, .loss = Loss::huber, .huber_delta = 0.7}},
      {"HuberCompletion",
       {.max_iters = 3, .loss = Loss::huber, .missing = unknown, .reg = 1, .huber_delta = 0.7}}};
}

// These have no plain code. Python's tests hold them to their definitions.
std::vector<Kind> all_kinds() {
  constexpr Missing unknown = Missing::unknown;
  const std::vector<Constraint> shaped = {{.mode = 0, .smooth = true},
                                          {.mode = 1, .simplex = true},
                                          {.mode = 2, .nonnegative = true, .unimodal = true}};
  std::vector<Kind> all = kinds();
  all.insert(
      all.end(),
      {{"PoissonCompletion", {.loss = Loss::poisson, .missing = unknown}},
       {"GammaCompletion", {.loss = Loss::gamma, .missing = unknown}},
       {"Bernoulli", {.loss = Loss::bernoulli}},
       {"Constrained", {.constraints = shaped}},
       {"ConstrainedPoisson", {.loss = Loss::poisson, .constraints = {shaped[2]}}},
       // Over so long a mode of noise, rounding would move the likeliest smoothness.
       {"ConstrainedCompletion", {.missing = unknown, .constraints = shaped, .smoothness = 100}}});
  return all;
}

template <class T>
std::vector<T> as_array(const Cells& cells, const Shape& shape, T absent) {
  std::vector<T> array(std::size_t{shape[0]} * shape[1] * shape[2], absent);
  for (const auto& [cell, value] : cells)
    array[(cell[0] * shape[1] + cell[1]) * shape[2] + cell[2]] = static_cast<T>(value);
  return array;
}

class OnPlace : public OnBackend {
 protected:
  void go_to(const Place& chosen) {
    place = chosen;
    use({place.name, place.kind});
    if (place.kind == Backend::emulated && place.processes > 1)
      second_card_.emplace(EmulatedDriver::Settings{}, SIZE_MAX, 1);
    if (place.is_fpga) resources.device = Device::fpga_sim;
    if (place.is_fpga && !devices()[2].available) GTEST_SKIP() << devices()[2].detail;
  }

  // Checks the refusal, if the table has one.
  template <class Fit>
  bool is_refused(detail::Work work, const Fit& fit) {
    const auto& support = *std::ranges::find(detail::kSupport, work, &detail::Support::work);
    if (support.runs_on(resources.device) && (place.processes == 1 || support.mpi)) return false;
    try {
      fit();
      ADD_FAILURE() << "it was not refused";
    } catch (const DeviceError& error) {
      EXPECT_TRUE(
          std::string(error.what()).starts_with(std::string(support.name) + " does not run"));
    }
    return true;
  }

  template <class T>
  CpModel<T> fit_cp(const Cells& cells, const Shape& shape, const CpOptions& options) {
    const SparseTensor x = to_tensor(cells, shape);
    if (place.processes > 1) {
      return on_team(place.processes, [&](auto& team) {
        return detail::distributed_cp<T>(team, x, 2, options, resources);
      });
    }
    if (!place.is_dense) return cp<T>(x, 2, options, resources);
    const std::vector<T> array =
        as_array<T>(cells, shape, options.missing == Missing::zero ? 0 : NAN);
    return cp(DenseView<T>{array.data(), shape}, 2, options, resources);
  }

  Place place{};

 private:
  std::optional<EmulatedGpu> second_card_;
};

// Each component is large in its own half of every mode, so that descent settles in a few sweeps.
Factors<double> distinct_factors(const Shape& shape, std::uint64_t seed) {
  Factors<double> factors(shape, 2, seed);
  for (Matrix<double>& factor : factors.matrices) {
    for (std::size_t r = 0; r < 2; ++r) {
      double squares = 0;
      for (std::size_t i = 0; i < factor.rows(); ++i)
        squares += std::pow(factor(i, r) = (i % 2 == r ? 2 : 0.5) + 0.3 * factor(i, r), 2);
      for (std::size_t i = 0; i < factor.rows(); ++i) factor(i, r) *= 5 / std::sqrt(squares);
    }
  }
  return factors;
}

Cells noisy_counts(const Shape& shape, std::size_t draws, double skew = 1) {
  const Factors<double> truth = distinct_factors(shape, 1);
  Cells cells = random_cells(shape, draws, 2, skew);
  for (auto& [cell, value] : cells)
    value = std::ceil((1.5 + value) *
                      (product_at(truth.views, cell, 0) + product_at(truth.views, cell, 1)));
  return cells;
}

template <class Model, class Expected>
double largest_difference(const Model& model, const Cells& cells, const Expected& expected) {
  double largest = 0;
  for (const auto& [cell, value] : cells) {
    const double wanted = expected(cell);
    const auto found = predict(model.view(), MatrixView<std::int64_t>{cell.data(), 1, 3}, {1});
    largest = std::max(largest, largest_error(found.data(), &wanted, 1));
  }
  return largest;
}

class CpConformance : public OnPlace,
                      public ::testing::WithParamInterface<std::tuple<Place, Kind>> {
 protected:
  void SetUp() override { go_to(std::get<Place>(GetParam())); }

  [[nodiscard]] double tolerance() const { return place.is_fpga ? 1e-4 : 1e-6; }

  CpOptions options = std::get<Kind>(GetParam()).options;
};

TEST_P(CpConformance, TakesThePlainCodesSteps) {
  const Shape shape = {14, 6, 9};
  const Cells cells = noisy_counts(shape, 1200);
  const Factors<double> start = distinct_factors(shape, 7);
  options.init = start.views;
  options.mode_order = {2, 0, 1};
  options.tol = 0;
  if (is_refused(detail::work_of(options), [&] { fit_cp<double>(cells, shape, options); })) return;
  const PlainCp plain(cells, shape, options);
  const auto expected = [&](const Cell& cell) { return plain.at(cell); };
  const Cells all = with_zeros(cells, shape);
  EXPECT_LT(largest_difference(fit_cp<double>(cells, shape, options), all, expected), tolerance());
  EXPECT_LT(largest_difference(fit_cp<float>(cells, shape, options), all, expected), 1e-4);
}

class CpAgreement : public CpConformance {};

// Here a mode is renumbered and has empty slices, and the starts and searches are the default ones.
TEST_P(CpAgreement, SearchesAndResumesAsOneCpuDoes) {
  const bool stores_all = detail::visits_zeros(options) || place.is_dense || place.is_fpga;
  const bool is_binary = options.loss == Loss::bernoulli;
  // Bernoulli's zeros are sampled only if there are many.
  const Shape shape = {stores_all ? 40U : is_binary ? 9000U : 4500U, 5, 7};
  Cells cells = noisy_counts(shape, stores_all && is_binary ? 600 : 2500, 4);
  for (auto& [cell, value] : cells) value = is_binary ? 1 : value;
  options.max_iters = 12;
  options.starts = 2;
  // Least squares' first steps are each device's own: only the CPU has a core for them.
  const WithoutHeuristics alike(place.is_fpga ? "widening" : "wide_core");
  if (place.is_dense) options.goal = Goal::components;
  if (options.missing == Missing::unknown) options.huber_delta.reset();
  if (is_refused(detail::work_of(options), [&] { fit_cp<double>(cells, shape, options); })) return;
  const CpModel<double> alone = cp(to_tensor(cells, shape), 2, options, {1});

  options.checkpoint = ::testing::TempDir() + "conformance_" + std::to_string(getpid());
  options.progress = [](std::size_t, double) { throw std::range_error("stop"); };
  EXPECT_ANY_THROW(fit_cp<double>(cells, shape, options));
  options.resume = true;
  std::atomic<std::size_t> first_iterations = 0;
  options.progress = [&](std::size_t iteration, double) { first_iterations += iteration == 1; };
  const CpModel<double> model = fit_cp<double>(cells, shape, options);
  EXPECT_LT(first_iterations / place.processes, std::get<std::int64_t>(alone.settings.at("starts")))
      << "only the later starts begin afresh";
  std::filesystem::remove(options.checkpoint);
  const auto expected = [&](const Cell& cell) {
    return predict(alone.view(), MatrixView<std::int64_t>{cell.data(), 1, 3}, {1})[0];
  };
  EXPECT_LT(largest_difference(model, cells, expected), 10 * tolerance());
  EXPECT_NEAR(model.fit, alone.fit, tolerance());
}

std::string place_and_kind(const ::testing::TestParamInfo<std::tuple<Place, Kind>>& test) {
  return std::string(std::get<Place>(test.param).name) + "_" + std::get<Kind>(test.param).name;
}

INSTANTIATE_TEST_SUITE_P(On, CpConformance,
                         ::testing::Combine(::testing::ValuesIn(kPlaces),
                                            ::testing::ValuesIn(kinds())),
                         place_and_kind);
INSTANTIATE_TEST_SUITE_P(On, CpAgreement,
                         ::testing::Combine(::testing::ValuesIn(kPlaces),
                                            ::testing::ValuesIn(all_kinds())),
                         place_and_kind);

class TuckerConformance : public OnPlace, public ::testing::WithParamInterface<Place> {
  void SetUp() override { go_to(GetParam()); }
};

TEST_P(TuckerConformance, EndsWhereThePlainCodeDoes) {
  const Shape shape = {14, 6, 9};
  const Cells cells = noisy_counts(shape, 1200);
  const SparseTensor x = to_tensor(cells, shape);
  const auto fit = [&](DType dtype) {
    const TuckerOptions options{.max_iters = 30, .tol = 0, .dtype = dtype};
    if (place.is_dense && dtype == DType::float32)
      return tucker(DenseView<float>{as_array<float>(cells, shape, 0).data(), shape}, {2, 2, 2},
                    options, resources);
    if (place.is_dense)
      return tucker(DenseView<double>{as_array<double>(cells, shape, 0).data(), shape}, {2, 2, 2},
                    options, resources);
    return on_team(place.processes, [&](auto& team) {
      return detail::distributed_tucker(team, x, {2, 2, 2}, options, resources);
    });
  };
  if (is_refused(detail::Work::tucker, [&] { fit(DType::float64); })) return;
  const PlainTucker plain(cells, shape);
  const auto expected = [&](const Cell& cell) { return plain.at(cell); };
  EXPECT_LT(largest_difference(fit(DType::float64), cells, expected), 1e-9);
  const double narrow = largest_difference(fit(DType::float32), cells, expected);
  EXPECT_TRUE(narrow > 1e-9 && narrow < 1e-4) << narrow;
}

TEST_P(TuckerConformance, WithGapsOrABoundEndsWhereOneCpuDoes) {
  const Shape shape = {14, 6, 9};
  const Cells cells = noisy_counts(shape, 600);
  const SparseTensor x = to_tensor(cells, shape);
  const std::vector<std::size_t> ranks = {2, kWholeMode, 2};
  for (const TuckerOptions& options : {TuckerOptions{.max_iters = 4, .missing = Missing::unknown},
                                       TuckerOptions{.max_iters = 4, .nonnegative = true}}) {
    const auto fit = [&] {
      return on_team(place.processes, [&](auto& team) {
        return detail::distributed_tucker(team, x, ranks, options, resources);
      });
    };
    if (is_refused(detail::Work::tucker_by_blocks, fit)) return;
    const TuckerModel alone = tucker(x, ranks, options, {1});
    const auto expected = [&](const Cell& cell) {
      return predict(alone.view(), MatrixView<std::int64_t>{cell.data(), 1, 3}, {1})[0];
    };
    EXPECT_LT(largest_difference(fit(), cells, expected), 1e-6);
  }
}

INSTANTIATE_TEST_SUITE_P(On, TuckerConformance,
                         ::testing::Values(kPlaces[0], kPlaces[2], kPlaces[3], kPlaces[4],
                                           kPlaces[5], kPlaces[6], kPlaces[8]),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace modeweave::testing
