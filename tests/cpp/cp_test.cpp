#include <numeric>

#include "reference.hpp"

namespace modeweave::testing {
namespace {

// The Gram matrix of the Khatri-Rao product of every factor but `skipped`.
Matrix<double> khatri_rao_gram(const std::vector<MatrixView<double>>& factors,
                               std::size_t skipped) {
  const std::size_t rank = factors[0].cols;
  Matrix<double> gram(rank, rank, 1);
  for (std::size_t m = 0; m < factors.size(); ++m) {
    for (std::size_t i = 0; m != skipped && i < rank * rank; ++i) {
      double dot = 0;
      for (std::size_t row = 0; row < factors[m].rows; ++row)
        dot += factors[m](row, i / rank) * factors[m](row, i % rank);
      gram.data()[i] *= dot;
    }
  }
  return gram;
}

// Solves `x gram = rows` for x, in place, by Gauss-Jordan elimination on the columns.
void solve_rows(Matrix<double> gram, Matrix<double>& rows) {
  for (std::size_t pivot = 0; pivot < gram.cols(); ++pivot) {
    for (std::size_t col = 0; col < gram.cols(); ++col) {
      const double multiple = (gram(pivot, col) - (col == pivot ? 1 : 0)) / gram(pivot, pivot);
      for (Matrix<double>* matrix : {&gram, &rows}) {
        for (std::size_t i = 0; i < matrix->rows(); ++i)
          (*matrix)(i, col) -= multiple * (*matrix)(i, pivot);
      }
    }
  }
}

// The fit after each iteration of textbook ALS.
std::vector<double> reference_als(const Cells& cells, Factors<double> factors,
                                  const std::vector<std::size_t>& modes, std::size_t iterations) {
  const std::size_t rank = factors.views[0].cols;
  std::vector<double> fits;
  while (fits.size() < iterations) {
    for (const std::size_t mode : modes) {
      factors.matrices[mode] = reference_mttkrp(cells, factors.views, mode);
      factors.views[mode] = factors.matrices[mode].view();
      solve_rows(khatri_rao_gram(factors.views, mode), factors.matrices[mode]);
    }
    const Matrix<double> gram = khatri_rao_gram(factors.views, SIZE_MAX);
    double residual = std::reduce(gram.data(), gram.data() + rank * rank);
    double norm = 0;
    for (const auto& [cell, value] : cells) {
      norm += value * value;
      for (std::size_t r = 0; r < rank; ++r)
        residual -= 2 * value * product_at(factors.views, cell, r);
    }
    fits.push_back(1 - std::sqrt(1 + residual / norm));
  }
  return fits;
}

std::vector<double> to_dense(const Cells& cells, const Shape& shape) {
  std::vector<double> dense(
      std::reduce(shape.begin(), shape.end(), std::size_t{1}, std::multiplies{}));
  for (const auto& [cell, value] : cells) {
    std::size_t at = 0;
    for (std::size_t m = 0; m < shape.size(); ++m)
      at = at * shape[m] + static_cast<std::size_t>(cell[m]);
    dense[at] = value;
  }
  return dense;
}

struct AlsCase {
  Shape shape;
  std::size_t draws;
  std::size_t rank;
  std::vector<std::size_t> modes;
};

TEST(Cp, FollowsTextbookAlsOnEveryPath) {
  // Long fibers make the engine keep run sums, and the mode orders use them and spoil them.
  const std::vector<AlsCase> cases = {{{60, 50}, 1500, 3, {1, 0}},
                                      {{8, 12, 200}, 9000, 16, {0, 1, 2}},
                                      {{8, 12, 200}, 9000, 33, {1, 2, 0}},
                                      {{3, 4, 5, 30, 40}, 6000, 10, {0, 3, 1, 2, 4}},
                                      {{2, 3, 2, 3, 2, 50}, 3000, 1, {0, 1, 2, 3, 4, 5}},
                                      {{6, 9000, 7000}, 30000, 4, {2, 0, 1}}};
  for (const AlsCase& test : cases) {
    const Cells cells = random_cells(test.shape, test.draws, 1, 1.5);
    const Factors<double> start(test.shape, test.rank, 2);
    const std::vector<double> expected = reference_als(cells, start, test.modes, 3);
    const CpOptions options{
        .init = start.views, .max_iters = 3, .tol = 0, .mode_order = test.modes};
    for (const Traversal traversal : kTraversals) {
      const SparseTensor x = to_tensor(cells, test.shape, {.traversal = traversal});
      int threads = 0;
      for (const char* level : kSimdLevels) {
        SCOPED_TRACE(::testing::Message() << level << ", rank " << test.rank << ", traversal "
                                          << static_cast<int>(traversal));
        const SimdCap cap(level);
        const Resources resources{.threads = ++threads};
        EXPECT_LT(
            largest_error(cp(x, test.rank, options, resources).history.data(), expected.data(), 3),
            1e-10);
        EXPECT_LT(largest_error(cp<float>(x, test.rank, options, resources).history.data(),
                                expected.data(), 3),
                  1e-4);
      }
    }
    if (test.draws < 10000) {
      const std::vector<double> dense = to_dense(cells, test.shape);
      const auto model =
          cp(DenseView<double>{dense.data(), test.shape}, test.rank, options, {.threads = 3});
      EXPECT_LT(largest_error(model.history.data(), expected.data(), 3), 1e-10)
          << "dense, rank " << test.rank;
    }
  }
}

TEST(Cp, AllOnesAtRankThreeIsExactAndPredicted) {
  Cells cells = random_cells({5, 6, 4}, 3000, 1);
  for (auto& [cell, value] : cells) value = 1;
  const SparseTensor x = to_tensor(cells, {5, 6, 4});
  const CpModel<double> model = cp(x, 3);
  EXPECT_NEAR(model.fit, 1, 1e-6);
  EXPECT_LE(model.fit, 1);
  for (const double value : predict(model.view(), x.to_coo().coords.view()))
    EXPECT_NEAR(value, 1, 1e-9);
}

TEST(Cp, ManyThreadsGiveTheSameBitsEachTime) {
  const Shape shape = {9000, 40, 7000};
  const SparseTensor x = to_tensor(random_cells(shape, 50000, 1, 2), shape);
  const auto fit = [&](int threads) {
    return cp(x, 5, {.max_iters = 3, .tol = 0}, {.threads = threads});
  };
  const CpModel<double> first = fit(128);
  EXPECT_EQ(first.weights, fit(128).weights);
  EXPECT_NEAR(first.fit, fit(1).fit, 1e-12);
}

TEST(Cp, AThrowingCallbackAbandonsTheFit) {
  const SparseTensor x = to_tensor(random_cells({9, 9, 9}, 100, 1), {9, 9, 9});
  int checks = 0;
  CpOptions options{.tol = 0};
  options.check_interrupt = [&] {
    if (++checks == 5) throw std::invalid_argument("stop");
  };
  EXPECT_EQ(refusal([&] { cp(x, 2, options); }), "stop");
  EXPECT_EQ(checks, 5);
}

TEST(Cp, FactorsThatCannotFitAreRefusedBeforeAllocating) {
  const SparseTensor x = to_tensor({{{4000000000, 1}, 1.0}}, {4000000001, 2});
  EXPECT_THROW(cp(x, 4000), MemoryError);
}

TEST(Cp, AMissingDeviceIsAnError) {
  EXPECT_THROW(cp(to_tensor({{{0, 1}, 1.0}}, {2, 2}), 1, {}, {.device = Device::fpga}),
               DeviceError);
}

}  // namespace
}  // namespace modeweave::testing
