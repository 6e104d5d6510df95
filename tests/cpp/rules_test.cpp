// The losses and the shapes of columns, against their definitions.
#include "objective/losses.hpp"
#include "objective/prox/unimodal.hpp"
#include "reference.hpp"

namespace modeweave::testing {
namespace {

TEST(Losses, DerivativesMatchFiniteDifferences) {
  for (std::size_t number = 0; number < detail::all_losses().size(); ++number) {
    const detail::LossFunction loss{static_cast<Loss>(number), 1};
    for (const double x : {0.0, 1.0, 7.5}) {
      for (const double m : {1e-3, 0.3, 1.4, 40.0}) {
        if (!loss.accepts(x)) continue;
        const double step = 1e-5 * m;
        const double slope =
            (loss.terms(x, m + step).loss - loss.terms(x, m - step).loss) / 2 / step;
        EXPECT_NEAR(loss.derivative(x, m), slope, 1e-6 * (1 + std::abs(slope))) << number;
        const detail::Reweighted parabola = loss.reweighted(x, m);
        EXPECT_GT(parabola.weight, 0) << number;
        EXPECT_NEAR(parabola.weight * (m - parabola.target), slope, 1e-6 * (1 + std::abs(slope)));
      }
    }
  }
}

bool has_one_peak(const std::vector<double>& values) {
  const auto peak = std::ranges::max_element(values);
  return std::is_sorted(values.begin(), peak) && std::is_sorted(peak, values.end(), std::greater{});
}

// The nearest such column is constant on runs, each at its weighted mean, so all runs are tried.
TEST(Unimodal, IsTheNearestColumnWithOnePeak) {
  constexpr std::size_t kSize = 8;
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const Factors<double> drawn({kSize}, 2, seed);
    std::vector<double> values(kSize);
    std::vector<double> weights(kSize);
    for (std::size_t i = 0; i < kSize; ++i) {
      values[i] = drawn.views[0](i, 0);
      weights[i] = 0.1 + std::abs(drawn.views[0](i, 1));
    }
    const auto distance = [&](const std::vector<double>& other) {
      double sum = 0;
      for (std::size_t i = 0; i < kSize; ++i) sum += weights[i] * std::pow(other[i] - values[i], 2);
      return sum;
    };
    double least = HUGE_VAL;
    for (unsigned ends = 1U << (kSize - 1); ends < 1U << kSize; ++ends) {
      std::vector<double> means;
      double sum = 0;
      double weight = 0;
      for (std::size_t i = 0; i < kSize; ++i) {
        sum += weights[i] * values[i];
        weight += weights[i];
        if ((ends >> i & 1) != 0)
          means.resize(i + 1, std::exchange(sum, 0) / std::exchange(weight, 0));
      }
      if (has_one_peak(means)) least = std::min(least, distance(means));
    }
    std::vector<double> found = values;
    detail::make_unimodal(found, weights, false);
    EXPECT_TRUE(has_one_peak(found));
    EXPECT_NEAR(distance(found), least, 1e-12);
  }
}

}  // namespace
}  // namespace modeweave::testing
