// Gathers the blocks that parallel tasks encode, in the tasks' order, into one buffer. A task whose
// turn has come writes there directly. Another has a buffer of its own, which is copied once the
// earlier tasks are done, and is then used again. No task waits.
#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "sparse/bitif.hpp"

namespace modeweave::detail {

class BlockStream {
 public:
  // The counts are upper bounds. Room that is not used is never touched.
  BlockStream(std::size_t tasks, std::size_t order, std::size_t nonzeros, std::size_t short_blocks);

  void write(std::size_t task, const std::function<void(BlockRun&)>& fill);
  void finish(Bitif& tensor, int threads);

 private:
  void add_finished_runs(std::unique_lock<std::mutex>& held);

  std::mutex lock_;
  BlockRun whole_;  // It never moves. If that would take too much room, the runs are joined last.
  std::size_t next_ = 0;
  std::vector<std::optional<BlockRun>> finished_;
  std::vector<BlockRun> spare_;
};

}  // namespace modeweave::detail
