// The search, with a solver whose whole model is one number.
#include "solve/driver.hpp"

#include "reference.hpp"

namespace modeweave::testing {
namespace {

// Each iteration halves the way to the fit that it is heading for.
struct Halving : detail::Solver {
  double fit = 0;
  double goal = 0;
  double iterations = 0;
  std::vector<double> held_out_losses;  // One for each iteration, and then the last for ever.
  bool holds_out = false;

  void start() override { fit = 0; }
  void update(std::size_t /*mode*/) override { fit += (goal - fit) / 2; }
  detail::Iterate end_iteration() override {
    detail::Iterate result{fit};
    const auto number = static_cast<std::size_t>(iterations++);
    if (holds_out) result.held_out = held_out_losses[std::min(number, held_out_losses.size() - 1)];
    result.is_exact = fit > 0.999;
    return result;
  }
  void serialize(const detail::Archive& archive) override {
    archive("fit", fit);
    archive("goal", goal);
    archive("iterations", iterations);
  }
  void train_on(const detail::SplitTensor* split) override { holds_out = split != nullptr; }
};

struct Driving : ::testing::Test {
  std::vector<double> goals = {0.5};  // Of each start.
  std::vector<double> held_out_losses;
  detail::Search search{{0}, {1e-9}};
  detail::Control control{100};
  Halving solver;
  std::vector<bool> precisions;  // Whether each solver that was made is in float32.

  detail::Trace drive() {
    detail::Team alone;
    const auto make = [&](std::size_t start, bool in_float32) -> detail::Solver& {
      precisions.push_back(in_float32);
      solver = {};
      solver.goal = goals.at(start);
      solver.held_out_losses = held_out_losses;
      return solver;
    };
    return detail::drive(make, search, control, alone);
  }

  // It heads for each of these in turn, until one fails.
  static detail::Move escape_to(const std::vector<double>& goals) {
    return {"leap", [goals](detail::Solver& solver, const detail::Situation& now) {
              auto& own = static_cast<Halving&>(solver);
              const auto next = std::ranges::find(goals, own.goal) + 1;
              if (now.failures != 0 || next >= goals.end()) return false;
              own.goal = *next;
              own.fit = own.goal - 0.01;
              return true;
            }};
  }
};

TEST_F(Driving, WithNoToleranceRunsEveryIterationAndReportsEach) {
  std::vector<double> reported;
  search.stop = {};
  control = {4, [&](std::size_t /*iteration*/, double fit) { reported.push_back(fit); }};
  const detail::Trace trace = drive();
  EXPECT_EQ(trace.history, (std::vector{0.25, 0.375, 0.4375, 0.46875}));
  EXPECT_EQ(reported, trace.history);
  EXPECT_EQ(trace.stop_reason, StopReason::max_iters);
}

TEST_F(Driving, StopsAtTheFirstChangeBelowTheTolerance) {
  search.stop = {0.01};
  const detail::Trace trace = drive();
  EXPECT_EQ(trace.history.size(), 6);  // The sixth change is 1/128.
  EXPECT_EQ(trace.stop_reason, StopReason::converged);
}

TEST_F(Driving, LeavesTheBestStartsModelAndHistory) {
  goals = {0.3, 0.8, 0.5};
  search.starts = 3;
  const detail::Trace trace = drive();
  EXPECT_NEAR(solver.fit, 0.8, 1e-8);
  EXPECT_EQ(trace.history.front(), 0.4);
  EXPECT_EQ(trace.history.back(), solver.fit);
  EXPECT_EQ(std::get<std::int64_t>(trace.settings.at("starts")), 3);
}

TEST_F(Driving, TriesNoMoreStartsAfterAnExactOne) {
  goals = {0.3, 1, 0.5};
  search.starts = 3;
  EXPECT_EQ(std::get<std::int64_t>(drive().settings.at("starts")), 2);
  EXPECT_NEAR(solver.fit, 1, 1e-8);
}

TEST_F(Driving, KeepsAnEscapeThatGainsAndUndoesOneThatLoses) {
  search.escapes = {escape_to({0.5, 0.7, 0.2, 0.9})};
  const detail::Trace trace = drive();
  EXPECT_NEAR(solver.fit, 0.7, 1e-8);
  EXPECT_EQ(trace.history.back(), solver.fit);
  EXPECT_EQ(std::get<std::int64_t>(trace.settings.at("moves/leap")), 2);
  EXPECT_EQ(trace.stop_reason, StopReason::converged);
}

TEST_F(Driving, AMoveThatIsSwitchedOffIsNotMade) {
  search.escapes = {escape_to({0.5, 0.7})};
  setenv("MODEWEAVE_WITHOUT", "other,leap", 1);
  drive();
  unsetenv("MODEWEAVE_WITHOUT");
  EXPECT_NEAR(solver.fit, 0.5, 1e-8);
}

TEST_F(Driving, GoesBackToTheBestHeldOutLossAndPolishesOnAllCells) {
  const detail::SplitTensor split;
  search.splits = {&split};
  held_out_losses = {5, 4, 3, 4, 5, 6};
  const detail::Trace trace = drive();
  EXPECT_EQ(trace.stop_reason, StopReason::validation);
  EXPECT_EQ(solver.iterations, 3 + 2);
  EXPECT_FALSE(solver.holds_out);
}

TEST_F(Driving, EndsInFloat64FromTheModelThatFloat32Reached) {
  search.precision = detail::Precision::float32_first;
  const detail::Trace trace = drive();
  EXPECT_EQ(precisions, (std::vector{true, false}));
  EXPECT_TRUE(std::ranges::is_sorted(trace.history));
  EXPECT_EQ(std::get<std::int64_t>(trace.settings.at("float32_iterations")) + 1,
            trace.history.size());
}

TEST_F(Driving, ResumesAnInterruptedSearchToTheSameEnd) {
  goals = {0.5, 0.6};
  search.starts = 2;
  search.escapes = {escape_to({0.5, 0.7, 0.2})};
  const detail::Trace whole = drive();
  const auto path = std::filesystem::path(::testing::TempDir()) / "modeweave-driver.checkpoint";
  std::filesystem::remove(path);
  control.checkpoint = {path, true, [](const detail::Solver&) { return detail::Identity{}; }};
  std::size_t reports = 0;
  control.progress = [&](std::size_t /*iteration*/, double /*fit*/) {
    if (++reports % 3 == 0) throw std::runtime_error("interrupted");
  };
  for (int tries = 0; tries < 500; ++tries) {
    try {
      EXPECT_EQ(drive().history, whole.history);
      std::filesystem::remove(path);
      return;
    } catch (const std::runtime_error&) {
      continue;
    }
  }
  FAIL() << "it made no progress";
}

}  // namespace
}  // namespace modeweave::testing
