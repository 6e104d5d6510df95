#include "modeweave/ranker.hpp"

#include <gtest/gtest.h>

#include "core/random.hpp"
#include "models/ranker/softmax.hpp"
#include "modeweave/complete.hpp"

namespace modeweave::detail {
namespace {

using Centre = VectorColumn::Centre;

void expect_finite_differences(const std::vector<VectorColumn>& columns) {
  constexpr std::size_t kLabels = 9;
  constexpr std::size_t kWidth = 6;
  std::vector tables(3, Matrix<float>(kLabels, kWidth));
  std::vector slopes(3, Matrix<float>(kLabels, kWidth, 0));
  std::vector<MatrixView<float>> views;
  for (std::uint64_t seed = 0; Matrix<float>& table : tables) {
    for (float& number : std::span(table.data(), kLabels * kWidth))
      number = static_cast<float>(uniform(seed++) - 0.5);
    views.push_back(table.view());
  }
  const std::vector<Index> places{0, 1, 2, 3, 1, 3, 5, 0, 4, 0, 2, 7};
  const MatrixView<Index> rows{places.data(), 4, 3};
  const std::vector<float> weights{1, 0.5, 2, 1};
  const Negatives drawn{{0, 2, 6}, {0, -1, -0.5}};
  SoftmaxGradient gradient(columns, kWidth, 5);
  const auto loss = [&] { return gradient.compute(views, rows, weights, drawn, 0.1); };
  loss();
  for (std::size_t j = 0; j < kWidth; ++j) {
    for (std::size_t i = 0; i < places.size(); ++i)
      slopes[columns[i % 3].table](places[i], j) += gradient.of_columns[i % 3](i / 3, j);
    for (std::size_t n = 0; n < drawn.labels.size(); ++n)
      slopes[columns[2].table](drawn.labels[n], j) += gradient.of_negatives(n, j);
    if (columns[0].centre == Centre::last_row)
      slopes[0](kLabels - 1, j) += gradient.of_first_centre[j];
  }
  for (std::size_t n = 0; n < 3 * kLabels * kWidth; ++n) {
    float& number = tables[n % 3].data()[n / 3];
    number += 0.01F;
    const double above = loss();
    number -= 0.02F;
    EXPECT_NEAR((above - loss()) / 0.02, slopes[n % 3].data()[n / 3], 2e-3) << n;
    number += 0.01F;
  }
}

TEST(Ranker, GradientsMatchFiniteDifferences) {
  expect_finite_differences({{0, Centre::last_row}, {1, Centre::ones}, {2}});
  expect_finite_differences({{2}, {1}, {2}});
}

TEST(Ranker, ASampleEstimatesEachLabelOnceOnAverage) {
  TrainingRows rows;
  for (Index n = 0; n < 300; ++n)
    rows.places.insert(rows.places.end(), {0, n % 2, n * n % 17 * (n % 3)});
  rows.weights.resize(300, 1);
  const NegativeSampler sampler(rows, 3, 40, true, 12);
  std::vector<double> sums(40);
  for (std::uint64_t seed = 0; seed < 20000; ++seed) {
    const Negatives drawn = sampler.draw(1, seed);
    for (std::size_t n = 0; n < drawn.labels.size(); ++n)
      sums[drawn.labels[n]] += std::exp(-drawn.log_chances[n]) / 20000;
  }
  for (const double sum : sums) EXPECT_NEAR(sum, 1, 0.1);
}

// Each user has three of the four items of a group. A value is its item's index, or else 1.
SparseTensor tastes(bool has_values) {
  std::vector<std::int64_t> coords;
  std::vector<double> values;
  for (std::int64_t n = 0; n < 300; ++n) {
    coords.insert(coords.end(), {n / 3, n / 3 % 5 * 4 + n % 4});
    values.push_back(has_values ? static_cast<double>(coords.back()) : 1);
  }
  return {MatrixView<std::int64_t>{coords.data(), 300, 2}, std::span<const double>(values)};
}

TEST(Ranker, ItRecommendsTheRestOfAGroup) {
  const SparseTensor x = tastes(false);
  const RankerModel model = ranker(x, {.target = 1, .rank = 4, .max_iters = 5});
  const Exclusions known(x.to_coo().coords.view(), 1, {0});
  const RankedLabels labels(model.view(), 1);
  const std::array<std::int64_t, 2> cell{0, 3};
  const TopIndices best = labels.top(model.view(), known, {cell.data(), 1, 2}, 1);
  EXPECT_EQ(best.indices(0, 0), 3);
  EXPECT_NEAR(best.expected(0, 0), predict(model.view(), 1, {cell.data(), 1, 2})[0], 1e-4);
  EXPECT_EQ(labels.evaluate(model.view(), known, {cell.data(), 1, 2}, 1)[0].mrr, 1);
  EXPECT_EQ(project(model.view(), 0, {cell.data(), 1, 2}, 2).rows(), 2U);
}

TEST(Complete, ItFindsALabelsEffect) {
  const CompletionModel model = complete(tastes(true));
  const std::array<std::int64_t, 2> cell{1, 7};
  EXPECT_NEAR(predict(model.view(), {cell.data(), 1, 2})[0], 7, 0.5);
  EXPECT_EQ(top(model.view(), {}, 1, {cell.data(), 1, 2}, 1).indices(0, 0) % 4, 3);
}

}  // namespace
}  // namespace modeweave::detail
