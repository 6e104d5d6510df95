// Every product, on every back end, traversal and instruction set, against the plain definitions.
#include "backends.hpp"
#include "reference.hpp"

namespace modeweave::testing {
namespace {

struct Case {
  const char* name;
  Shape shape;
  std::size_t draws;
  double skew;
  std::vector<std::size_t> ranks;
};

std::vector<Case> cases() {
  const std::vector<std::size_t> ranks = {1, 3, 16, 33};
  return {{"order2", {40, 70}, 1500, 1, ranks},
          {"order3", {9, 30, 25}, 2500, 2, ranks},
          {"order4", {7, 12, 5, 20}, 1500, 2, ranks},
          {"order5", {3, 6, 4, 9, 7}, 1300, 1, ranks},
          {"order6", {4, 3, 5, 2, 6, 7}, 1200, 2, ranks},
          {"order8", {2, 3, 2, 4, 2, 3, 5, 4}, 700, 1, {5}},
          {"empty", {4, 5, 6}, 0, 1, {3}},
          {"one_nonzero", {4, 1, 6}, 1, 1, {3}},
          {"wide_rows", {20, 6, 30}, 900, 2, {10, 50, 130}},
          {"striped", {9000, 5, 12000}, 40000, 2, {3}},
          {"two_key_words", {20000, 20000, 20000, 20000, 20000, 20000}, 700, 6, {1}}};
}

template <class T>
constexpr double kTolerance = sizeof(T) == 4 ? 2e-4 : 1e-12;

class Conformance : public OnBackend,
                    public ::testing::WithParamInterface<std::tuple<Backend, Case>> {
 protected:
  static const Case& chosen() { return std::get<Case>(GetParam()); }

  void SetUp() override {
    use(std::get<Backend>(GetParam()));
    if (IsSkipped()) return;
    cells_ = random_cells(chosen().shape, chosen().draws, 1, chosen().skew);
    for (const Traversal traversal : kTraversals) {
      tensors_.push_back(to_tensor(cells_, chosen().shape, {.traversal = traversal}));
    }
  }

  template <class Check>
  void on_every_path(const Check& check) {
    int turn = 0;
    for (const char* level : kSimdLevels) {
      const SimdCap cap(level);
      for (const SparseTensor& x : tensors_) {
        SCOPED_TRACE(::testing::Message()
                     << level << ", traversal " << static_cast<int>(x.traversal()));
        check(x, Resources{1 + turn++ % 3, resources.device});
      }
      if (resources.device != Device::cpu) return;
    }
  }

  template <class T>
  void check_mttkrp() {
    const Shape& shape = chosen().shape;
    for (const std::size_t rank : chosen().ranks) {
      const Factors<T> factors(shape, rank, 2);
      for (std::size_t mode = 0; mode < shape.size(); ++mode) {
        const Matrix<double> expected = reference_mttkrp(cells_, factors.views, mode);
        on_every_path([&](const SparseTensor& x, const Resources& on) {
          const Matrix<T> actual = mttkrp(x, factors.views, mode, on);
          ASSERT_EQ(actual.rows() * actual.cols(), shape[mode] * rank);
          EXPECT_LT(largest_error(actual.data(), expected.data(), shape[mode] * rank),
                    kTolerance<T>)
              << "rank " << rank << ", mode " << mode;
        });
      }
    }
  }

  template <class T>
  void check_ttm() {
    const Shape& shape = chosen().shape;
    for (const std::size_t rank : chosen().ranks) {
      for (std::size_t mode = 0; mode < shape.size(); ++mode) {
        const Matrix<T> matrix = random_matrix<T>(rank, shape[mode], 3);
        const auto expected = reference_ttm(cells_, matrix.view(), mode);
        on_every_path([&](const SparseTensor& x, const Resources& on) {
          const SemiSparseTensor<T> actual = ttm(x, matrix.view(), mode, on);
          ASSERT_EQ(actual.coords.rows(), expected.size());
          double error = 0;
          for (std::size_t f = 0; f < expected.size(); ++f) {
            const double* sums = expected.at(cell_at(actual.coords, f)).data();
            error = std::max(error, largest_error(&actual.values(f, 0), sums, rank));
          }
          EXPECT_LT(error, kTolerance<T>) << "rank " << rank << ", mode " << mode;
        });
      }
    }
  }

  template <class T>
  void check_ttv() {
    const Shape& shape = chosen().shape;
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      const Matrix<T> vector = random_matrix<T>(1, shape[mode], 4);
      const auto expected = reference_ttm(cells_, vector.view(), mode);
      on_every_path([&](const SparseTensor& x, const Resources& on) {
        const Coo<double> actual = ttv<T>(x, {vector.data(), shape[mode]}, mode, on).to_coo();
        ASSERT_EQ(actual.values.size(), expected.size());
        double error = 0;
        for (std::size_t f = 0; f < expected.size(); ++f) {
          const double* sum = expected.at(cell_at(actual.coords, f)).data();
          error = std::max(error, largest_error(&actual.values[f], sum, 1));
        }
        EXPECT_LT(error, kTolerance<T>) << "mode " << mode;
      });
    }
  }

  // All but one mode, last first.
  void check_ttv_along_all_but() {
    const Shape& shape = chosen().shape;
    const Factors<double> factors(shape, 1, 2);
    for (const std::size_t kept : {std::size_t{0}, shape.size() - 1}) {
      const Matrix<double> expected = reference_mttkrp(cells_, factors.views, kept);
      std::vector<std::span<const double>> vectors;
      std::vector<std::size_t> modes;
      for (std::size_t m = shape.size(); m-- > 0;) {
        if (m != kept) vectors.emplace_back(factors.views[m].data, shape[modes.emplace_back(m)]);
      }
      on_every_path([&](const SparseTensor& x, const Resources& on) {
        std::vector<double> actual(shape[kept]);
        for (const auto& [cell, sum] : to_cells(ttv(x, vectors, modes, on)))
          actual.at(static_cast<std::size_t>(cell[0])) = sum;
        EXPECT_LT(largest_error(actual.data(), expected.data(), shape[kept]), 1e-11);
      });
    }
  }

  template <class T>
  void check_plan() {
    const std::size_t mode = sizeof(T) % 3 % chosen().shape.size();
    const Matrix<T> vectors = random_matrix<T>(2, chosen().shape[mode], 4);
    on_every_path([&](const SparseTensor& x, const Resources& on) {
      const TtvPlan<T> plan(x, mode, on);
      for (const std::size_t row : {0, 1}) {
        const std::span<const T> vector(&vectors(row, 0), vectors.cols());
        EXPECT_TRUE(plan(vector).to_coo().values == ttv(x, vector, mode, {1}).to_coo().values);
      }
    });
  }

 private:
  Cells cells_;
  std::vector<SparseTensor> tensors_;
};

TEST_P(Conformance, MttkrpMatchesItsDefinition) {
  check_mttkrp<double>();
  check_mttkrp<float>();
}

class CpuConformance : public Conformance {};

TEST_P(Conformance, TtmMatchesItsDefinition) {
  check_ttm<double>();
  check_ttm<float>();
}

TEST_P(Conformance, TtvMatchesItsDefinition) {
  check_ttv<double>();
  check_ttv<float>();
}

TEST_P(Conformance, TtvAlongSeveralModesMatchesItsDefinition) { check_ttv_along_all_but(); }

TEST_P(CpuConformance, APlanGivesTheBitsOfTtv) {
  check_plan<double>();
  check_plan<float>();
}

std::string name_of(const ::testing::TestParamInfo<Conformance::ParamType>& test) {
  return std::string(std::get<Backend>(test.param).name) + "_" + std::get<Case>(test.param).name;
}

INSTANTIATE_TEST_SUITE_P(On, Conformance,
                         ::testing::Combine(::testing::ValuesIn(kSparseBackends),
                                            ::testing::ValuesIn(cases())),
                         name_of);
INSTANTIATE_TEST_SUITE_P(On, CpuConformance,
                         ::testing::Combine(::testing::Values(kSparseBackends[0]),
                                            ::testing::ValuesIn(cases())),
                         name_of);

class Sparse : public OnBackend, public ::testing::WithParamInterface<Backend> {
  void SetUp() override { use(GetParam()); }
};

TEST_P(Sparse, EveryKindOfValueAndIncrementIsDecoded) {
  const Shape shape = {3, 4'000'000'000, 50};
  for (const double unit : {0.0, 1.0, 1e9, 0.25, 0.1}) {
    Cells cells = random_cells(shape, 1300, 5);
    for (auto& [cell, value] : cells) value = 7 + std::round(2 * value) * unit;
    const SparseTensor x = to_tensor(cells, shape, {.traversal = Traversal::lexicographic});
    const Matrix<double> vector = random_matrix<double>(1, 50, 4);
    const auto expected = reference_ttm(cells, vector.view(), 2);
    const Cells actual = to_cells(ttv<double>(x, {vector.data(), 50}, 2, resources));
    ASSERT_EQ(actual.size(), expected.size());
    for (const auto& [cell, sum] : actual)
      EXPECT_LT(largest_error(&sum, expected.at(cell).data(), 1), 1e-12);
  }
}

// The CPU's ALS is checked against its definition in cp_test.cpp.
TEST_P(Sparse, AlsTakesTheCpusSteps) {
  const Shape shape = {2500, 9, 60};
  const SparseTensor x = to_tensor(random_cells(shape, 6000, 1, 2), shape);
  const CpOptions options{.max_iters = 4, .tol = 0};
  const CpModel<double> expected = cp(x, 5, options, {.threads = 1});
  const CpModel<double> actual = cp(x, 5, options, resources);
  EXPECT_NEAR(actual.fit, expected.fit, 1e-10);
  EXPECT_LT(largest_error(actual.factors[0].data(), expected.factors[0].data(), 2500 * 5), 1e-8);
  EXPECT_NEAR(cp<float>(x, 5, options, resources).fit, expected.fit, 1e-4);
  // More components than cells: singular normal equations, and a residual that cancels.
  const SparseTensor tiny = to_tensor(random_cells({2, 2, 2}, 9, 1), {2, 2, 2});
  EXPECT_NEAR(cp(tiny, 9, options, resources).fit, 1, 1e-7);
}

INSTANTIATE_TEST_SUITE_P(On, Sparse, ::testing::ValuesIn(kSparseBackends),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace modeweave::testing
