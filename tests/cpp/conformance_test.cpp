// Every product, on every traversal and instruction set, against the plain definitions.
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

class Conformance : public ::testing::TestWithParam<Case> {
 protected:
  void SetUp() override {
    cells_ = random_cells(GetParam().shape, GetParam().draws, 1, GetParam().skew);
    for (const Traversal traversal : kTraversals) {
      tensors_.push_back(to_tensor(cells_, GetParam().shape, {.traversal = traversal}));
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
        check(x, Resources{.threads = 1 + turn++ % 3});
      }
    }
  }

  template <class T>
  void check_mttkrp() {
    const Shape& shape = GetParam().shape;
    for (const std::size_t rank : GetParam().ranks) {
      const Factors<T> factors(shape, rank, 2);
      for (std::size_t mode = 0; mode < shape.size(); ++mode) {
        const Matrix<double> expected = reference_mttkrp(cells_, factors.views, mode);
        on_every_path([&](const SparseTensor& x, const Resources& resources) {
          const Matrix<T> actual = mttkrp(x, factors.views, mode, resources);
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
    const Shape& shape = GetParam().shape;
    for (const std::size_t rank : GetParam().ranks) {
      for (std::size_t mode = 0; mode < shape.size(); ++mode) {
        const Matrix<T> matrix = random_matrix<T>(rank, shape[mode], 3);
        const auto expected = reference_ttm(cells_, matrix.view(), mode);
        on_every_path([&](const SparseTensor& x, const Resources& resources) {
          const SemiSparseTensor<T> actual = ttm(x, matrix.view(), mode, resources);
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
    const Shape& shape = GetParam().shape;
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      const Matrix<T> vector = random_matrix<T>(1, shape[mode], 4);
      const auto expected = reference_ttm(cells_, vector.view(), mode);
      on_every_path([&](const SparseTensor& x, const Resources& resources) {
        const Coo<double> actual =
            ttv<T>(x, {vector.data(), shape[mode]}, mode, resources).to_coo();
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

 private:
  Cells cells_;
  std::vector<SparseTensor> tensors_;
};

TEST_P(Conformance, MttkrpMatchesItsDefinition) {
  check_mttkrp<double>();
  check_mttkrp<float>();
}

TEST_P(Conformance, TtmMatchesItsDefinition) {
  check_ttm<double>();
  check_ttm<float>();
}

TEST_P(Conformance, TtvMatchesItsDefinition) {
  check_ttv<double>();
  check_ttv<float>();
}

INSTANTIATE_TEST_SUITE_P(Cpu, Conformance, ::testing::ValuesIn(cases()),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace modeweave::testing
