// What TTV, its plan and TTM share: the levels that are summed, and the work of finding the fibers.
#pragma once

#include "backends/cpu/fibers/walk.hpp"
#include "core/threads.hpp"
#include "sparse/block_stream.hpp"

namespace modeweave::detail {

class Contraction {
 public:
  Contraction(const Bitif& tensor, std::span<const std::size_t> modes, int threads);

  [[nodiscard]] std::size_t tasks() const { return plan_.tasks.size(); }

  // Calls body(task, walk) for each task. `weights` has each summed mode's, by row.
  void for_each_task(Payload payload, std::span<const Buffer<double>> weights,
                     const std::function<void(std::size_t, FiberWalk&)>& body) const;

  // The tensor of the kept levels, with the blocks that write(task, walk, run) appends.
  [[nodiscard]] Bitif encoded(
      DType dtype, Payload payload, std::span<const Buffer<double>> weights,
      const std::function<void(std::size_t, FiberWalk&, BlockRun&)>& write) const;

 private:
  const Bitif& tensor_;
  std::span<const std::size_t> modes_;
  int threads_;
  FiberSource source_;
  FiberTasks plan_;
};

}  // namespace modeweave::detail
