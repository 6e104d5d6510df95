#include "backends/cuda/gpu.hpp"

#include <charconv>
#include <cstdlib>
#include <cstring>
#include <map>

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
  std::map<int, std::shared_ptr<Gpu>> gpus;
  std::map<int, std::shared_ptr<Gpu>> stand_ins;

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
  mailbox = pinned(driver, kMailboxBytes);
  not_finite = pinned(driver, sizeof(int));
}

int Gpu::count() {
  Current& current = Current::get();
  const std::scoped_lock hold(current.lock);
  return current.stand_ins.empty() ? count_nvidia_cards()
                                   : static_cast<int>(current.stand_ins.size());
}

std::shared_ptr<Gpu> Gpu::current(int card) {
  Current& current = Current::get();
  std::unique_lock hold(current.lock);
  if (current.stand_ins.contains(card)) return current.stand_ins[card];
  if (current.gpus.contains(card)) return current.gpus[card];
  hold.unlock();
  if (const int cards = count(); card < 0 || card >= cards)
    throw DeviceError(concat("there is no card ", card, "; the last is ", cards - 1));
  hold.lock();
  if (!current.gpus.contains(card))
    current.gpus.emplace(card, std::make_shared<Gpu>(open_nvidia_driver(card), memory_limit()));
  return current.gpus[card];
}

void Gpu::replace(std::shared_ptr<Gpu> gpu, int card) {
  Current& current = Current::get();
  const std::scoped_lock hold(current.lock);
  current.stand_ins.erase(card);
  if (gpu) current.stand_ins[card] = std::move(gpu);
}

#ifdef MODEWEAVE_NO_CUDA
int count_nvidia_cards() { throw DeviceError("this build has no CUDA: " MODEWEAVE_NO_CUDA); }
std::shared_ptr<Driver> open_nvidia_driver(int /*card*/) {
  count_nvidia_cards();
  return nullptr;
}
#endif

}  // namespace modeweave::detail::cuda
