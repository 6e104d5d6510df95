// The host and both kernels, against the definition of MTTKRP.
#include "backends/fpga/accelerator.hpp"

#include "../reference.hpp"
#include "backends/fpga/backends.hpp"
#include "backends/fpga/memory_model.hpp"
#include "cards.hpp"
#include "models/cp/fit.hpp"

namespace modeweave::testing {

using namespace detail;
using namespace detail::fpga;

#ifndef MODEWEAVE_HLS
std::unique_ptr<Card> hls_card(const CardSettings& /*settings*/) { return nullptr; }
#endif
#ifndef MODEWEAVE_VERILATOR
std::unique_ptr<Card> rtl_card(const CardSettings& /*settings*/) { return nullptr; }
#endif

namespace {

class Kernel : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (!open({})) GTEST_SKIP() << "this build has no " << GetParam() << " simulation";
  }

  static std::unique_ptr<Card> open(const CardSettings& settings) {
    return (std::string_view(GetParam()) == "Hls" ? hls_card : rtl_card)(settings);
  }

  // In float32 to 1e-4, and in int32 exactly, with sums that wrap.
  static void check(Cells cells, const Shape& shape, std::size_t rank, CardSettings settings = {}) {
    const SparseTensor x = to_tensor(cells, shape);
    const Factors<float> factors(shape, rank, 2);
    const auto card = open(settings);
    Accelerator<float> accelerator(Bitif::of(x), *card, 1, 2);
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      const Matrix<float> actual = accelerator.mttkrp(factors.views, mode);
      EXPECT_LT(largest_error(actual.data(), reference_mttkrp(cells, factors.views, mode).data(),
                              shape[mode] * rank),
                1e-4)
          << "mode " << mode;
    }

    for (auto& [cell, value] : cells) value = std::round(value * 1e6);
    std::mt19937 random(3);
    std::vector<Matrix<std::int32_t>> integers(shape.size());
    std::vector<MatrixView<std::int32_t>> views;
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      integers[mode] = Matrix<std::int32_t>(shape[mode], rank);
      std::generate_n(integers[mode].data(), shape[mode] * rank,
                      [&] { return static_cast<std::int32_t>(random()); });
      views.push_back(integers[mode].view());
    }
    settings.integer = true;
    const SparseTensor whole = to_tensor(cells, shape);
    const auto integer_card = open(settings);
    Accelerator<std::int32_t> exact(Bitif::of(whole), *integer_card, 1, 2);
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      std::vector<std::uint32_t> expected(shape[mode] * rank);
      for (const auto& [cell, value] : cells) {
        for (std::size_t r = 0; r < rank; ++r) {
          auto term = static_cast<std::uint32_t>(static_cast<std::int32_t>(value));
          for (std::size_t m = 0; m < shape.size(); ++m)
            term *= m == mode ? 1 : integers[m](cell[m], r);
          expected[cell[mode] * rank + r] += term;
        }
      }
      const auto actual = exact.mttkrp(views, mode);
      EXPECT_EQ(std::vector<std::uint32_t>(actual.data(), actual.data() + expected.size()),
                expected)
          << "mode " << mode;
    }
  }
};

TEST_P(Kernel, RepeatedOutputRowsAddUp) {
  check(random_cells({3, 11, 40}, 900, 1), {3, 11, 40}, 16);
}

TEST_P(Kernel, OneHugeSliceAddsUp) {
  Cells cells = random_cells({1, 90, 70}, 2500, 1);
  cells.merge(random_cells({50, 90, 70}, 100, 2));
  check(cells, {50, 90, 70}, 3);
}

TEST_P(Kernel, ScatteredRowsPassThroughFewSlots) {
  check(random_cells({900, 400, 700}, 500, 1), {900, 400, 700}, 2, {.slots = 16});
}

TEST_P(Kernel, PartialWordsRoundsAndPanelsWork) {
  for (const std::size_t draws : {0, 1, 7, 9, 33})
    check(random_cells({5, 6, 7}, draws, draws), {5, 6, 7}, 1 + draws);
}

TEST_P(Kernel, ValuesThatRepeatAreKept) {
  Cells cells = random_cells({30, 20, 10}, 700, 1);
  for (auto& [cell, value] : cells) value = value > 0.8 ? 0 : 1;
  check(cells, {30, 20, 10}, 4);
}

TEST_P(Kernel, EveryOrderSurvivesRandomMemoryStalls) {
  for (const Shape& shape : {Shape{50, 70}, {300, 130, 100}, {40, 90, 5, 60}, {30, 3, 80, 50, 9}})
    check(random_cells(shape, 500, 1, 2), shape, 5,
          {.slots = 32, .stall = shape.size() == 3 ? 0.6 : 0.2});
}

TEST_P(Kernel, StripesThatAreLoadedWholeAddUp) {
  check(random_cells({40, 100, 95}, 4000, 1), {40, 100, 95}, 1, {.slots = 64, .stall = 0.1});
}

TEST_P(Kernel, AlsReachesTheCpusFit) {
  const Shape shape = {12, 70, 9};
  const SparseTensor x = to_tensor(random_cells(shape, 500, 1, 2), shape);
  const CpOptions options{.max_iters = 8, .tol = 0};
  const auto card = open({});
  EngineCounts counts;
  const auto make = [&] { return make_fpga_engine(Bitif::of(x), 5, *card, counts, 1); };
  Team alone;
  EXPECT_NEAR(fit_cp<float>(shape, {[&](const detail::Bitif*, std::size_t) { return make(); }},
                            {5, options, 1, alone})
                  .fit,
              cp(x, 5, options).fit, 1e-4);
}

INSTANTIATE_TEST_SUITE_P(Fpga, Kernel, ::testing::Values("Hls", "Rtl"),
                         [](const auto& test) { return test.param; });

// Counts the bursts and the single words that a mode's first unit fetches.
std::pair<std::size_t, std::size_t> fetches_for(const Shape& shape, std::size_t draws) {
  const SparseTensor x = to_tensor(random_cells(shape, draws, 1), shape);
  const ModePlan plan = plan_mode(Bitif::of(x), 0, {1, 1, 256}, [](double) { return 0U; }, 1);
  const std::vector<Word>& words = plan.channels[0].words;
  const Span fetches = std::bit_cast<Header>(words[0]).fetches;
  std::pair<std::size_t, std::size_t> counts;
  for (std::size_t n = 1; n < fetches.bursts * kBurstWords * kLanes; n += 2) {
    const std::uint32_t fetch = words[fetches.at + n / kLanes].lanes[n % kLanes];
    if (fetch != 0) ++((fetch >> kSlotBits) % 64 != 0 ? counts.first : counts.second);
  }
  return counts;
}

TEST(FpgaPlan, LoadsRowsThatFitOnceDenseStripesWholeAndScatteredRowsAlone) {
  EXPECT_EQ(fetches_for({9, 256, 64}, 9000),
            std::pair(std::size_t{(256 + 64) / 32}, std::size_t{0}));
  EXPECT_LT(fetches_for({900, 400, 400}, 9000).second, 100);
  const auto [bursts, singles] = fetches_for({3000, 3000, 3000}, 3000);
  EXPECT_LE(bursts, 2 * 2000 / 32);
  EXPECT_LT(singles, 2 * 1200);
}

TEST(MemoryModel, HasTheStatedLatencyAndEfficiency) {
  std::vector<Word> memory(64);
  for (const auto& [len, cycles_a_beat] : {std::pair{63U, 1 / 0.9}, {0U, 4.0}}) {
    MemoryModel model(memory, 0, 0);
    std::vector<int> beats;
    for (int cycle = 0; beats.size() <= 900; ++cycle) {
      if (model.respond().data != nullptr) beats.push_back(cycle);
      model.accept({{true, 0, len, 0}, {}, false, false, nullptr});
    }
    EXPECT_EQ(beats.front(), 64);
    EXPECT_NEAR(beats.back() - beats.front(), 900 * cycles_a_beat, 1);
  }
}

}  // namespace
}  // namespace modeweave::testing
