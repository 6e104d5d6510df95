#include "api/checks.hpp"
#include "core/threads.hpp"
#include "cpu/kernel_table.hpp"
#include "cuda/backends.hpp"

namespace modeweave {
namespace {

using namespace detail;

DeviceStatus status_of(Device device) {
  if (device == Device::cpu) {
    return {device, "cpu", true,
            concat(resolve_threads(0), " threads, ", kernels().name, " kernels")};
  }
  if (device == Device::cuda) {
    try {
      return {device, "cuda", true, describe_cuda_device()};
    } catch (const DeviceError& error) {
      return {device, "cuda", false, error.what()};
    } catch (const MemoryError& error) {
      return {device, "cuda", false, error.what()};
    }
  }
  if (device == Device::fpga)
    return {device, "fpga", false, "this version of modeweave has no FPGA back end"};
  return {device, "fpga-sim", false, "this version of modeweave has no FPGA simulator"};
}

}  // namespace

std::vector<DeviceStatus> devices() {
  return {status_of(Device::cpu), status_of(Device::cuda), status_of(Device::fpga_sim),
          status_of(Device::fpga)};
}

int detail::device_threads(const Resources& resources) {
  if (resources.device != Device::cpu) {
    const DeviceStatus status = status_of(resources.device);
    if (!status.available) {
      throw DeviceError(concat("device '", status.name, "' is not available: ", status.detail));
    }
  }
  return resolve_threads(resources.threads);
}

int detail::cpu_threads(const Resources& resources, const char* work) {
  const int threads = device_threads(resources);
  if (resources.device != Device::cpu) throw DeviceError(concat(work, " runs on the CPU only"));
  return threads;
}

}  // namespace modeweave
