#include "api/checks.hpp"
#include "core/threads.hpp"
#include "cpu/kernel_table.hpp"

namespace modeweave {

std::vector<DeviceStatus> devices() {
  const std::string cpu =
      detail::concat(detail::resolve_threads(0), " threads, ", detail::kernels().name, " kernels");
  return {{Device::cpu, "cpu", true, cpu},
          {Device::cuda, "cuda", false, "this version of modeweave has no CUDA back end"},
          {Device::fpga_sim, "fpga-sim", false, "this version of modeweave has no FPGA simulator"},
          {Device::fpga, "fpga", false, "this version of modeweave has no FPGA back end"}};
}

int detail::cpu_threads(const Resources& resources) {
  if (resources.device != Device::cpu) {
    const DeviceStatus status = devices().at(static_cast<std::size_t>(resources.device));
    throw DeviceError(concat("device '", status.name, "' is not available: ", status.detail));
  }
  return resolve_threads(resources.threads);
}

}  // namespace modeweave
