#pragma once

#include <array>
#include <functional>

#include "backends/cuda/memory_pool.hpp"

namespace modeweave::detail::cuda {

// What calls share: the device, its memory pool, and pinned buffers for transfers.
struct Gpu {
  struct Stage {
    std::shared_ptr<void> memory;
    Event busy_until;
  };

  static constexpr std::size_t kStageBytes = std::size_t{32} << 20;
  static constexpr std::size_t kMailboxBytes = std::size_t{2} << 20;

  Gpu(const std::shared_ptr<Driver>& device, std::size_t memory_limit,
      std::size_t stage_size = kStageBytes);

  static int count();
  // Each is opened on first use. MODEWEAVE_GPU_MEMORY caps its memory, in megabytes.
  static std::shared_ptr<Gpu> current(int card = 0);
  // Lets tests stand in for one. Null goes back to the real one.
  static void replace(std::shared_ptr<Gpu> gpu, int card = 0);

  std::shared_ptr<Driver> driver;
  std::shared_ptr<MemoryPool> pool;
  // The most idle memory that stays in the pool between calls.
  std::size_t idle_allowance;
  std::size_t stage_bytes;
  std::array<Stage, 3> stages;
  std::size_t next_stage = 0;
  // For small transfers that follow the compute stream. It is used from the front, until a wait.
  std::shared_ptr<void> mailbox;
  std::size_t mailed_bytes = 0;
  // Pinned, so that the host reads it with no copy.
  std::shared_ptr<void> not_finite;
  std::recursive_mutex lock;
};

}  // namespace modeweave::detail::cuda
