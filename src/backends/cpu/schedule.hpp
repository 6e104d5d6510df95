// Shares one mode's MTTKRP among threads without atomics. The blocks are listed stripe by stripe,
// and the list is cut into tasks of equal work. A stripe within one task is summed and solved in
// place. Only a stripe that a cut falls in needs a private copy: at most one for each task.
#pragma once

#include <vector>

#include "sparse/bitif.hpp"

namespace modeweave::detail {

struct Schedule {
  static constexpr std::size_t kInPlace = SIZE_MAX;

  // The blocks [begin, end) of the list, all in one stripe.
  struct Piece {
    std::size_t stripe;
    std::size_t begin;
    std::size_t end;
    std::size_t copy;  // Its first row among all the copies, or kInPlace.
    bool finishes;     // No other piece adds to this stripe.
  };
  struct Task {
    std::vector<Piece> pieces;
    double work = 0;  // In nonzeros.
  };
  // Rows to finish once all tasks are done. Their copies are `copy_step` rows apart.
  struct Merge {
    Index first_row;
    Index rows;
    std::size_t first_copy;
    std::size_t copies;
    std::size_t copy_step;
  };
  struct MergeTask {
    std::vector<Merge> merges;
    double work = 0;
  };

  std::vector<std::size_t> blocks;
  std::vector<Task> tasks;
  std::vector<MergeTask> merge_tasks;
  std::size_t copy_rows = 0;
};

// `row_work` is the cost of finishing a row, in nonzeros.
Schedule make_schedule(const Bitif& tensor, std::size_t level, double row_work, int threads);

// The cost of solving a row in CP-ALS, in nonzeros.
inline double solve_work(std::size_t rank) { return 1.5 + static_cast<double>(rank) / 8; }

}  // namespace modeweave::detail
