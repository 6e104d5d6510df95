#include "backends/cpu/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sparse/tiling.hpp"

namespace modeweave::detail {
namespace {

// The cost, in nonzeros, of clearing a row or of adding a copy of one, and of starting a block.
constexpr double kRowTouch = 0.5;
constexpr double kBlockStart = 16;

class Planner {
 public:
  Planner(const Bitif& tensor, std::size_t level, double row_work)
      : level_(tensor.levels[level]), row_work_(row_work), stripe_begins_(level_.stripes() + 1) {
    std::vector<std::size_t> stripes(tensor.blocks());
    std::vector<double> works(tensor.blocks());
    for (std::size_t b = 0; b < tensor.blocks(); ++b) {
      const BlockReader block = tensor.block(b);
      stripes[b] = level_.stripe_of(block.level(level).first);
      works[b] = static_cast<double>(block.count()) + kBlockStart;
      ++stripe_begins_[stripes[b] + 1];
    }
    std::partial_sum(stripe_begins_.begin(), stripe_begins_.end(), stripe_begins_.begin());
    std::vector<std::size_t> next = stripe_begins_;
    blocks.resize(tensor.blocks());
    for (std::size_t b = 0; b < tensor.blocks(); ++b) blocks[next[stripes[b]]++] = b;
    for (const std::size_t b : blocks) work_before_.push_back(work_before_.back() + works[b]);
  }

  // The cut into at most `count` tasks whose largest is smallest.
  [[nodiscard]] Schedule balanced(std::size_t count) const {
    double low = 0;
    double high = work_before_.back() + level_.rows() * (kRowTouch + row_work_) + 1;
    while (count > 1 && high - low > 0.001 * high + 1) {
      const double middle = (low + high) / 2;
      (cut(middle).tasks.size() <= count ? high : low) = middle;
    }
    return cut(high);
  }

  void add_merges(Schedule& schedule, int threads) const {
    std::vector<Schedule::Merge> merges;
    for (const Schedule::Task& task : schedule.tasks) {
      for (const Schedule::Piece& piece : task.pieces) {
        if (piece.finishes) continue;
        const Index rows = level_.stripe_rows(piece.stripe);
        if (piece.copy == Schedule::kInPlace) {
          merges.push_back({level_.stripe_starts[piece.stripe], rows, 0, 0, rows});
        } else if (merges.back().copies++ == 0) {
          merges.back().first_copy = piece.copy;
        }
      }
    }
    double total = 0;
    for (const Schedule::Merge& merge : merges) total += merge.rows * merge_work(merge);
    constexpr double kWorthAThread = 512;
    const double quantum =
        total / std::clamp(std::floor(total / kWorthAThread), 1.0, 1.0 * threads);
    for (Schedule::Merge rest : merges) {
      while (rest.rows != 0) {
        auto& tasks = schedule.merge_tasks;
        if (tasks.empty() || (tasks.back().work >= quantum && std::ssize(tasks) < threads)) {
          tasks.emplace_back();
        }
        const double fit = std::ceil((quantum - tasks.back().work) / merge_work(rest));
        Schedule::Merge part = rest;
        part.rows = static_cast<Index>(std::clamp(fit, 1.0, 1.0 * rest.rows));
        tasks.back().merges.push_back(part);
        tasks.back().work += part.rows * merge_work(part);
        rest.first_row += part.rows;
        rest.first_copy += part.rows;
        rest.rows -= part.rows;
      }
    }
  }

  std::vector<std::size_t> blocks;

 private:
  [[nodiscard]] double merge_work(const Schedule::Merge& merge) const {
    return row_work_ + kRowTouch * static_cast<double>(merge.copies);
  }

  // Fills tasks in turn, each with up to `quantum` of work but with at least one block.
  [[nodiscard]] Schedule cut(double quantum) const {
    Schedule schedule;
    schedule.tasks.emplace_back();
    for (std::size_t stripe = 0; stripe < level_.stripes(); ++stripe) {
      const Index rows = level_.stripe_rows(stripe);
      const std::size_t first = stripe_begins_[stripe];
      const std::size_t last = stripe_begins_[stripe + 1];
      for (std::size_t begin = first;;) {
        Schedule::Task& task = schedule.tasks.back();
        const double room = quantum - task.work - rows * kRowTouch;
        std::size_t end = begin;
        while (end < last && work_before_[end + 1] - work_before_[begin] <= room) ++end;
        if (end == begin && begin != last && !task.pieces.empty()) {
          schedule.tasks.emplace_back();
          continue;
        }
        end = std::min(std::max(end, begin + 1), last);
        const double work = work_before_[end] - work_before_[begin];
        const bool finishes = begin == first && end == last && work + rows * row_work_ <= room;
        task.pieces.push_back({stripe, begin, end, Schedule::kInPlace, finishes});
        task.work += work + rows * (kRowTouch + (finishes ? row_work_ : 0));
        if (begin != first) {
          task.pieces.back().copy = std::exchange(schedule.copy_rows, schedule.copy_rows + rows);
        }
        if (end == last) break;
        begin = end;
        schedule.tasks.emplace_back();
      }
    }
    return schedule;
  }

  const Level& level_;
  double row_work_;
  std::vector<std::size_t> stripe_begins_;
  std::vector<double> work_before_ = {0};
};

}  // namespace

Schedule make_schedule(const Bitif& tensor, std::size_t level, double row_work, int threads) {
  const Level& target = tensor.levels[level];
  Planner planner(tensor, level, row_work);
  // Rare rows cost more than their count shows. Spare tasks even that out, where copies are cheap.
  const auto team = static_cast<std::size_t>(threads);
  const std::size_t affordable =
      tensor.nnz / (team * 64 * std::max<Index>(target.stripe_rows(0), 1024));
  std::size_t count = threads == 1 ? 1 : team * std::clamp<std::size_t>(affordable, 1, 8);
  Schedule schedule = planner.balanced(count);
  // A long mode that is one stripe gets fewer tasks rather than a whole copy for each.
  while (schedule.copy_rows > 2 * (std::size_t{target.rows()} + count * kShortMode)) {
    count = count * 3 / 4;
    schedule = planner.balanced(count);
  }
  planner.add_merges(schedule, threads);
  schedule.blocks = std::move(planner.blocks);
  return schedule;
}

}  // namespace modeweave::detail
