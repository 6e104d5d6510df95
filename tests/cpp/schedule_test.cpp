#include "backends/cpu/schedule.hpp"

#include <algorithm>

#include "reference.hpp"

namespace modeweave::testing {
namespace {

using detail::Bitif;
using detail::Schedule;

SparseTensor skewed_tensor(Traversal traversal) {
  constexpr std::size_t kDraws = 600000;
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> unit(0, 1);
  std::vector<std::int32_t> coords(3 * kDraws);
  for (std::int32_t& index : coords)
    index = static_cast<std::int32_t>(std::pow(unit(random), 4) * 100000);
  return {MatrixView<std::int32_t>{coords.data(), kDraws, 3},
          std::vector<double>(kDraws, 1),
          {},
          {.traversal = traversal}};
}

TEST(Schedule, SixtyFourThreadsGetEvenSharesAndNoCopyOfTheFactorEach) {
  const SparseTensor x = skewed_tensor(Traversal::automatic);
  for (std::size_t level = 0; level < 3; ++level) {
    const Schedule schedule = make_schedule(Bitif::of(x), level, detail::solve_work(16), 64);
    std::vector<int> visits(Bitif::of(x).blocks());
    double total = 0;
    for (const Schedule::Task& task : schedule.tasks) {
      total += task.work;
      for (const Schedule::Piece& piece : task.pieces) {
        for (std::size_t i = piece.begin; i < piece.end; ++i) ++visits[schedule.blocks[i]];
      }
    }
    EXPECT_EQ(std::ranges::count(visits, 1), std::ssize(visits));
    EXPECT_LE(schedule.tasks.size(), 64U);
    EXPECT_LT(std::ranges::max(schedule.tasks, {}, &Schedule::Task::work).work, 1.2 * total / 64);
    EXPECT_LT(schedule.copy_rows, 64 / 8 * Bitif::of(x).levels[level].rows());
  }
}

TEST(Schedule, ALongModeWithoutStripesGetsFewCopies) {
  const SparseTensor x = skewed_tensor(Traversal::lexicographic);
  EXPECT_LT(make_schedule(Bitif::of(x), 1, 1, 64).copy_rows, 5 * x.shape()[1]);
}

}  // namespace
}  // namespace modeweave::testing
