#pragma once

#include <map>
#include <mutex>
#include <set>

#include "backends/cuda/driver.hpp"

namespace modeweave::detail::cuda {

// Keeps freed device memory for reuse, as allocating it waits for the whole device.
//
// A block is freed while work on it may still be queued on the compute stream. Later work on that
// stream may reuse it at once, but an upload must have a block that was freed before the last wait.
class MemoryPool : public std::enable_shared_from_this<MemoryPool> {
 public:
  enum class Use { compute, upload };

  // It never holds more than `limit` bytes.
  MemoryPool(std::shared_ptr<Driver> driver, std::size_t limit);
  ~MemoryPool();
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;

  // Throws MemoryError.
  [[nodiscard]] std::shared_ptr<void> allocate(std::size_t bytes, Use use);
  // For a result that leaves. Another library may free it while a stream of its own still reads it,
  // so it is used again only after a wait.
  void lend(const void* block);
  // Waits for the device, which makes every idle block fit for an upload.
  void synchronize();
  // Gives idle blocks back to the driver until at most `bytes` of them are left.
  void trim(std::size_t bytes);

  [[nodiscard]] bool has_room_for(double bytes);
  [[nodiscard]] std::size_t bytes_in_use();

 private:
  struct Idle {
    void* memory;
    std::uint64_t freed_in;
    bool was_lent;
  };

  void* take_new(std::size_t bytes);

  std::shared_ptr<Driver> driver_;
  std::size_t limit_;
  std::recursive_mutex lock_;  // Results are freed from any thread.
  std::multimap<std::size_t, Idle> idle_;
  std::set<const void*> lent_;
  std::size_t idle_bytes_ = 0;
  std::size_t used_bytes_ = 0;
  std::size_t last_free_ = 0;
  std::uint64_t epoch_ = 0;
};

}  // namespace modeweave::detail::cuda
