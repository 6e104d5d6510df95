#include <unistd.h>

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
std::string describe_device(Device device, int card) {
  if (device == Device::cpu)
    return concat(resolve_threads(0), " threads, ", kernels().name, " kernels");
  if (device == Device::cuda) return describe_cuda_device(card);
  const fpga::Geometry geometry = open_fpga(device)->geometry();
  return concat(geometry.units, " units on ", geometry.channels, " memory channels",
                device == Device::fpga_sim ? ", simulated cycle by cycle" : "");
}

DeviceStatus status_of(Device device, int card = 0) {
  const char* const name = kNames[static_cast<std::size_t>(device)];
  try {
    return {device, name, true, describe_device(device, card)};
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

Resources detail::beside(const Bitif& tensor, Work work, Resources resources) {
  const bool is_able = std::ranges::find(kSupport, work, &Support::work)->cuda;
  if (!tensor.resident || !is_able || is_fpga(resources.device)) return resources;
  return {resources.threads, Device::cuda, resources.card.value_or(tensor.card)};
}

Resources detail::with_own_card(Resources resources, Team& team) {
  if (resources.device != Device::cuda || team.size() == 1) return resources;
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  const Buffer<std::array<char, 256>> names = team.gather_one(name);
  const auto before = static_cast<int>(std::count(names.data(), names.data() + team.rank(), name));
  try {
    resources.card = resources.card.value_or(before % count_cuda_cards());
  } catch (const DeviceError& error) {
    throw DeviceError(concat("device 'cuda' is not available: ", error.what()));
  }
  return resources;
}

int detail::require_support(Work work, const Resources& resources, std::size_t processes) {
  const Support& support = *std::ranges::find(kSupport, work, &Support::work);
  const char* const name = kNames[static_cast<std::size_t>(resources.device)];
  if (resources.device == Device::cpu) return resolve_threads(resources.threads);
  const DeviceStatus status = status_of(resources.device, resources.card.value_or(0));
  const std::string absence =
      status.available ? "" : concat("device '", name, "' is not available: ", status.detail);
  const bool has_cuda = support.cuda && (processes == 1 || work != Work::tucker);
  if (resources.device == Device::cuda ? !has_cuda : !support.fpga || processes > 1) {
    throw DeviceError(concat(support.name, processes > 1 ? " over MPI" : "",
                             " does not run on device '", name, "'; use 'cpu'",
                             has_cuda ? " or 'cuda'" : "", status.available ? "" : ". Besides, ",
                             absence));
  }
  if (!status.available) throw DeviceError(absence);
  return resolve_threads(resources.threads);
}

}  // namespace modeweave
