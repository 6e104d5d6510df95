#include <map>
#include <mutex>

#include "backends/cuda/nvidia/nvidia_driver.hpp"
#include "core/errors.hpp"

#define MODEWEAVE_RUN(name, ...) check(name(__VA_ARGS__), #name)

namespace modeweave::detail::cuda {
namespace {

cudaEvent_t handle_of(const Event& event) { return static_cast<cudaEvent_t>(event.get()); }

}  // namespace

int count_nvidia_cards() {
  int version = 0;
  MODEWEAVE_RUN(cudaDriverGetVersion, &version);
  if (version == 0) throw DeviceError("no NVIDIA driver is installed");
  int cards = 0;
  check(cudaGetDeviceCount(&cards), "finding a GPU");
  return cards;
}

std::shared_ptr<Driver> open_nvidia_driver(int card) {
  static std::mutex lock;
  static auto* const drivers = new std::map<int, NvidiaDriver>;
  const std::scoped_lock hold(lock);
  return {&drivers->try_emplace(card, card).first->second, [](Driver*) {}};
}

NvidiaDriver::NvidiaDriver(int number) : card_(number) {
  cudaDeviceProp card{};
  check(cudaGetDeviceProperties(&card, card_), "finding a GPU");
  if (card.major < 8) throw DeviceError(concat(card.name, " is older than compute capability 8.0"));
  name_ = concat(card.name, ", ", card.totalGlobalMem >> 30, " GiB");
  const auto entered = enter();
  for (Lane& each : lanes_)
    MODEWEAVE_RUN(cudaStreamCreateWithFlags, &each.stream, cudaStreamNonBlocking);
}

// Going back with cudaSetDevice would make a context on card 0, even if nothing had used that card.
std::shared_ptr<void> NvidiaDriver::enter() {
  CUcontext before = nullptr;
  MODEWEAVE_ROUTINE(cuCtxGetCurrent)(&before);
  const auto restore = MODEWEAVE_ROUTINE(cuCtxSetCurrent);
  MODEWEAVE_RUN(cudaSetDevice, card_);
  return {nullptr, [before, restore](void*) { restore(before); }};
}

std::size_t NvidiaDriver::free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  MODEWEAVE_RUN(cudaMemGetInfo, &free, &total);
  return free;
}

void* NvidiaDriver::allocate(Memory kind, std::size_t bytes) {
  void* memory = nullptr;
  try {
    check(kind == Memory::device ? cudaMalloc(&memory, bytes)
                                 : cudaHostAlloc(&memory, bytes, cudaHostAllocMapped),
          "an allocation");
  } catch (const MemoryError&) {
    return nullptr;
  }
  return memory;
}

// These fail only after an earlier fault, which the next checked call reports.
void NvidiaDriver::release(Memory kind, void* memory) noexcept {
  try {
    const auto entered = enter();
    cudaDeviceSynchronize();
    kind == Memory::device ? cudaFree(memory) : cudaFreeHost(memory);
  } catch (const std::exception&) {
    return;
  }
}

Event NvidiaDriver::record(Stream stream) {
  cudaEvent_t handle = nullptr;
  MODEWEAVE_RUN(cudaEventCreateWithFlags, &handle, cudaEventDisableTiming);
  // The last copy may go on a thread that has entered no card, where the runtime would pick card 0.
  Event event(handle, MODEWEAVE_ROUTINE(cuEventDestroy));
  MODEWEAVE_RUN(cudaEventRecord, handle, lane(stream).stream);
  return event;
}

void NvidiaDriver::wait(Stream stream, const Event& event) {
  MODEWEAVE_RUN(cudaStreamWaitEvent, lane(stream).stream, handle_of(event), 0);
}

void NvidiaDriver::synchronize(const Event& event) {
  MODEWEAVE_RUN(cudaEventSynchronize, handle_of(event));
}

void NvidiaDriver::synchronize() { check(cudaDeviceSynchronize(), "work on the GPU"); }

void NvidiaDriver::copy(Stream stream, void* to, const void* from, std::size_t bytes) {
  MODEWEAVE_RUN(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, lane(stream).stream);
}

void NvidiaDriver::clear(Stream stream, void* memory, std::size_t bytes) {
  MODEWEAVE_RUN(cudaMemsetAsync, memory, 0, bytes, lane(stream).stream);
}

void NvidiaDriver::launch(Stream stream, const Kernel& kernel) {
  check(launch_kernel(lane(stream).stream, kernel), "a kernel's launch");
}

cublasHandle_t NvidiaDriver::Lane::blas() {
  if (blas_handle == nullptr) {
    MODEWEAVE_CALL(cublasCreate, &blas_handle);
    MODEWEAVE_CALL(cublasSetStream, blas_handle, stream);
  }
  return blas_handle;
}

cusolverDnHandle_t NvidiaDriver::Lane::solver() {
  if (solver_handle == nullptr) {
    MODEWEAVE_CALL(cusolverDnCreateGesvdjInfo, &jacobi);
    MODEWEAVE_CALL(cusolverDnCreate, &solver_handle);
    MODEWEAVE_CALL(cusolverDnSetStream, solver_handle, stream);
  }
  return solver_handle;
}

}  // namespace modeweave::detail::cuda
