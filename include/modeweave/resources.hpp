#pragma once

#include <optional>
#include <string>
#include <vector>

namespace modeweave {

enum class Device { cpu, cuda, fpga_sim, fpga };

/// Where a call computes. The same input and thread count give the same bits on one CPU.
struct Resources {
  /// At most 1024. Zero means the cores this process may use, or OMP_NUM_THREADS if that is fewer.
  int threads = 0;
  Device device = Device::cpu;
  /// Which GPU. By default it is the first, and under MPI each of a machine's processes takes its
  /// own.
  std::optional<int> card = std::nullopt;
};

struct DeviceStatus {
  Device device;
  std::string name;
  bool available;
  /// What the device is, or why it is missing.
  std::string detail;
};

/// One entry for each Device.
std::vector<DeviceStatus> devices();

}  // namespace modeweave
