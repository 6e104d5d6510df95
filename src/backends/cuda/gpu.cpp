#include "backends/cuda/gpu.hpp"

#include <charconv>
#include <cstdlib>
#include <cstring>

#include "core/errors.hpp"

namespace modeweave::detail::cuda {
namespace {

std::shared_ptr<void> pinned(const std::shared_ptr<Driver>& driver, std::size_t bytes) {
  void* memory = driver->allocate(Memory::pinned, bytes);
  if (memory == nullptr) throw MemoryError("out of pinned memory for transfers to the GPU");
  return {memory, [driver](void* freed) { driver->release(Memory::pinned, freed); }};
}

std::size_t memory_limit() {
  const char* setting = std::getenv("MODEWEAVE_GPU_MEMORY");
  if (setting == nullptr || *setting == '\0') return SIZE_MAX;
  const char* end = setting + std::strlen(setting);
  std::uint32_t megabytes = 0;
  if (std::from_chars(setting, end, megabytes).ptr != end || megabytes == 0) {
    refuse("MODEWEAVE_GPU_MEMORY is '", setting, "', but must be a whole number of megabytes");
  }
  return std::size_t{megabytes} * 1'000'000;
}

struct Current {
  std::mutex lock;
  std::shared_ptr<Gpu> gpu;

  // Never destroyed, as CUDA's runtime may be gone by then.
  static Current& get() {
    static auto* const current = new Current;
    return *current;
  }
};

}  // namespace

Gpu::Gpu(const std::shared_ptr<Driver>& device, std::size_t memory_limit, std::size_t stage_size)
    : driver(device),
      pool(std::make_shared<MemoryPool>(device, memory_limit)),
      stage_bytes(stage_size) {
  const auto entered = driver->enter();
  idle_allowance = driver->free_bytes() / 4;
  for (Stage& stage : stages) stage.memory = pinned(driver, stage_bytes);
  not_finite = pinned(driver, sizeof(int));
}

std::shared_ptr<Gpu> Gpu::current() {
  Current& current = Current::get();
  const std::scoped_lock hold(current.lock);
  if (!current.gpu) current.gpu = std::make_shared<Gpu>(open_nvidia_driver(), memory_limit());
  return current.gpu;
}

void Gpu::replace(std::shared_ptr<Gpu> gpu) {
  Current& current = Current::get();
  const std::scoped_lock hold(current.lock);
  current.gpu = std::move(gpu);
}

#ifdef MODEWEAVE_NO_CUDA
std::shared_ptr<Driver> open_nvidia_driver() {
  throw DeviceError("this build has no CUDA: " MODEWEAVE_NO_CUDA);
}
#endif

}  // namespace modeweave::detail::cuda
