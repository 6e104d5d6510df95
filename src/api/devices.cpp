#include <algorithm>

#include "api/checks.hpp"
#include "backends/cpu/kernel_table.hpp"
#include "backends/cuda/backends.hpp"
#include "backends/fpga/backends.hpp"
#include "core/threads.hpp"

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

int detail::require_support(Work work, const Resources& resources, std::size_t processes) {
  const Support& support = *std::ranges::find(kSupport, work, &Support::work);
  const char* const name = kNames[static_cast<std::size_t>(resources.device)];
  if (resources.device == Device::cpu) return resolve_threads(resources.threads);
  const DeviceStatus status = status_of(resources.device);
  const std::string absence =
      status.available ? "" : concat("device '", name, "' is not available: ", status.detail);
  if (!support.runs_on(resources.device) || processes > 1) {
    throw DeviceError(concat(support.name, processes > 1 ? " over MPI" : "",
                             " does not run on device '", name, "'; use 'cpu'",
                             support.cuda && processes == 1 ? " or 'cuda'" : "",
                             status.available ? "" : ". Besides, ", absence));
  }
  if (!status.available) throw DeviceError(absence);
  return resolve_threads(resources.threads);
}

}  // namespace modeweave
