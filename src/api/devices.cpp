#include <algorithm>

#include "api/checks.hpp"
#include "core/threads.hpp"
#include "cpu/kernel_table.hpp"
#include "cuda/backends.hpp"
#include "fpga/backends.hpp"

namespace modeweave {
namespace {

using namespace detail;

constexpr const char* kNames[] = {"cpu", "cuda", "fpga-sim", "fpga"};

// Throws if the device is not there.
std::string describe_device(Device device) {
  if (device == Device::cpu)
    return concat(resolve_threads(0), " threads, ", kernels().name, " kernels");
  if (device == Device::cuda) return describe_cuda_device();
  const fpga::Geometry geometry = open_fpga(device)->geometry();
  return concat(geometry.units, " units on ", geometry.channels, " memory channels",
                device == Device::fpga_sim ? ", simulated cycle by cycle" : "");
}

DeviceStatus status_of(Device device) {
  const char* const name = kNames[static_cast<std::size_t>(device)];
  try {
    return {device, name, true, describe_device(device)};
  } catch (const DeviceError& error) {
    return {device, name, false, error.what()};
  } catch (const MemoryError& error) {
    return {device, name, false, error.what()};
  }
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

int detail::threads_for(const char* work, std::initializer_list<Device> able,
                        const Resources& resources) {
  const int threads = device_threads(resources);
  if (std::ranges::count(able, resources.device) == 0) {
    throw DeviceError(concat(work, " does not run on device '",
                             kNames[static_cast<std::size_t>(resources.device)], "'"));
  }
  return threads;
}

}  // namespace modeweave
