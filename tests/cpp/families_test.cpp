// The other families, through the public API, on data that each can model exactly.
#include <gtest/gtest.h>

#include <cmath>

#include "modeweave/modeweave.hpp"

namespace modeweave {
namespace {

// Of rank 2.
double two_waves(std::size_t i, std::size_t j, std::size_t k) {
  const auto wave = [](std::size_t n, double rate) {
    return 1.1 + std::sin(rate * static_cast<double>(n));
  };
  return wave(i, 0.9) * wave(j, 0.4) * wave(k, 1.3) + wave(i, 2.1) * wave(j, 1.7) * wave(k, 0.5);
}

std::vector<double> wave_cells(const Shape& shape) {
  std::vector<double> cells;
  for (std::size_t n = 0; n < std::size_t{shape[0]} * shape[1] * shape[2]; ++n)
    cells.push_back(two_waves(n / shape[2] / shape[1], n / shape[2] % shape[1], n % shape[2]));
  return cells;
}

TEST(Families, Parafac2FitsDenseAndSparseSlicesWithAGap) {
  std::vector<double> cells = wave_cells({4, 9, 6});
  cells[7] = cells[60] = std::nan("");
  std::vector<std::int64_t> starts;
  std::vector<std::int32_t> columns;
  for (int n = 0; n <= 9; ++n) starts.push_back(6 * n);
  for (int n = 0; n < 54; ++n) columns.push_back(n % 6);
  std::vector<Slice> slices;
  for (std::size_t k = 0; k < 4; ++k)
    slices.push_back({9, 6, std::span(cells).subspan(54 * k, 54)});
  slices[1] = {9, 6, slices[1].values, starts, columns};
  for (const bool bound : {false, true}) {
    const Parafac2Options options{.nonnegative = {bound, bound, bound}};
    const Parafac2Model model = parafac2(slices, 2, options);
    double value = 0;
    for (std::size_t r = 0; r < 2; ++r)
      value +=
          model.weights[r] * model.scores(1, r) * model.profiles[1](1, r) * model.loadings(0, r);
    EXPECT_NEAR(value, two_waves(1, 1, 0), 1e-3);
    EXPECT_NEAR(project(model, {slices[2]}, options).scores(0, 1), model.scores(2, 1), 1e-3);
    EXPECT_NEAR(core_consistency(model, slices), 100, 0.1);
  }
  EXPECT_EQ(choose_rank(slices, {1, 2}, 2).best, 2U);
}

TEST(Families, CoupledCpPredictsASubjectThatABlockLacks) {
  std::vector<CoupledBlock> blocks;
  for (const std::int64_t first : {0, 1}) {
    std::vector<std::int64_t> coords;
    std::vector<double> values;
    for (std::int64_t n = 20 * first; n < 240; ++n) {
      coords.insert(coords.end(), {n / 20, n / 4 % 5, n % 4});
      values.push_back(wave_cells({12, 5, 4})[static_cast<std::size_t>(n)]);
    }
    blocks.push_back({SparseTensor(MatrixView<std::int64_t>{coords.data(), values.size(), 3},
                                   std::span<const double>(values))});
  }
  const BlockModel block = coupled(blocks, 2).blocks[1];
  double value = 0;
  for (std::size_t r = 0; r < 2; ++r)
    value +=
        block.weights[r] * block.factors[0](0, r) * block.factors[1](2, r) * block.factors[2](3, r);
  EXPECT_NEAR(value, two_waves(0, 2, 3), 1e-3);
}

TEST(Families, NplsPredictsACellFromTheWholeSample) {
  const Shape shape{12, 5, 4};
  const std::vector<double> cells = wave_cells(shape);
  const NplsModel model = npls({cells.data(), shape}, {cells.data() + 3, 12, 1, 20});
  const std::vector<double> more = wave_cells({13, 5, 4});
  EXPECT_NEAR(responses(model, project(model, {more.data(), {13, 5, 4}}))(12, 0),
              two_waves(12, 0, 3), 1e-6);
}

TEST(Families, ComplexModelsAndTrainsGiveTheArrayBack) {
  const Shape shape{4, 6, 5};
  const std::vector<double> cells = wave_cells(shape);
  std::vector<std::complex<double>> turned;
  for (const double cell : cells)
    turned.push_back(std::polar(cell, static_cast<double>(turned.size())));
  const std::array<std::int64_t, 3> cell{2, 3, 1};
  for (const ComplexModel& model :
       {complex_cp({turned.data(), shape}, 2), complex_tucker({turned.data(), shape}, {2, 2, 2})}) {
    EXPECT_LT(std::abs(to_dense(model)[76] - turned[76]), 1e-4);
    EXPECT_LT(std::abs(predict(model, {cell.data(), 1, 3})[0] - turned[76]), 1e-4);
  }
  const TensorTrain train = rounded(tensor_train({cells.data(), shape}, {.ranks = {4, 4}}), {1e-9});
  EXPECT_EQ(train.cores[1].cols(), 2U);
  EXPECT_NEAR(to_dense(train)[76], cells[76], 1e-9);
  EXPECT_NEAR(predict(train, {cell.data(), 1, 3})[0], cells[76], 1e-9);
}

}  // namespace
}  // namespace modeweave
