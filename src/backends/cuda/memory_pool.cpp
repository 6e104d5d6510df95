#include "backends/cuda/memory_pool.hpp"

#include <iomanip>

#include "core/errors.hpp"

namespace modeweave::detail::cuda {

MemoryPool::MemoryPool(std::shared_ptr<Driver> driver, std::size_t limit)
    : driver_(std::move(driver)), limit_(limit) {}

MemoryPool::~MemoryPool() {
  for (const auto& [size, block] : idle_) driver_->release(Memory::device, block.memory);
}

std::shared_ptr<void> MemoryPool::allocate(std::size_t bytes, Use use) {
  const std::scoped_lock hold(lock_);
  // Eight sizes to each doubling let a block serve requests that differ a little.
  const std::size_t size =
      round_up(bytes + (bytes == 0), std::max<std::size_t>(256, std::bit_floor(bytes) / 8));
  auto [block, end] = idle_.equal_range(size);
  while (block != end && (use == Use::upload || block->second.was_lent) &&
         block->second.freed_in == epoch_)
    ++block;
  void* memory = nullptr;
  if (block == end) {
    memory = take_new(size);
  } else {
    memory = block->second.memory;
    idle_.erase(block);
    idle_bytes_ -= size;
  }
  used_bytes_ += size;
  return {memory, [pool = shared_from_this(), size](void* freed) {
            const std::scoped_lock hold_again(pool->lock_);
            pool->idle_.emplace(size, Idle{freed, pool->epoch_, pool->lent_.erase(freed) != 0});
            pool->idle_bytes_ += size;
            pool->used_bytes_ -= size;
          }};
}

void MemoryPool::lend(const void* block) {
  const std::scoped_lock hold(lock_);
  lent_.insert(block);
}

void* MemoryPool::take_new(std::size_t bytes) {
  if (bytes <= limit_ - used_bytes_) {
    trim(limit_ - used_bytes_ - bytes);
    if (void* memory = driver_->allocate(Memory::device, bytes)) return memory;
    trim(0);
    if (void* memory = driver_->allocate(Memory::device, bytes)) return memory;
  }
  const std::size_t free = std::min(limit_ - used_bytes_, driver_->free_bytes() + idle_bytes_);
  throw MemoryError(
      concat(std::setprecision(4), "out of GPU memory: ", static_cast<double>(bytes) / 1e6,
             " MB more are needed, and ", static_cast<double>(free) / 1e6, " MB are free"));
}

void MemoryPool::synchronize() {
  // A block that another thread frees during the wait may have work queued after it began.
  const std::scoped_lock hold(lock_);
  driver_->synchronize();
  ++epoch_;
}

void MemoryPool::trim(std::size_t bytes) {
  const std::scoped_lock hold(lock_);
  while (idle_bytes_ > bytes) {
    const auto largest = std::prev(idle_.end());
    driver_->release(Memory::device, largest->second.memory);
    idle_bytes_ -= largest->first;
    idle_.erase(largest);
  }
}

bool MemoryPool::has_room_for(double bytes) {
  const std::scoped_lock hold(lock_);
  if (bytes > static_cast<double>(limit_ - used_bytes_)) return false;
  // Asking the driver takes as long as a small operation, so those trust its last answer.
  constexpr std::size_t kSmall = 64'000'000;
  if (bytes <= static_cast<double>(idle_bytes_ + std::min(last_free_ / 8, kSmall))) return true;
  last_free_ = driver_->free_bytes();
  return bytes <= static_cast<double>(idle_bytes_ + last_free_);
}

std::size_t MemoryPool::bytes_in_use() {
  const std::scoped_lock hold(lock_);
  return used_bytes_;
}

}  // namespace modeweave::detail::cuda
