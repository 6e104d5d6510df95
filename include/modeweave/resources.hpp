#pragma once

#include <string>
#include <vector>

namespace modeweave {

enum class Device { cpu, cuda, fpga_sim, fpga };

/// Where a call computes. The same input and thread count give the same bits on one CPU.
struct Resources {
  /// At most 1024. Zero means the cores this process may use, or OMP_NUM_THREADS if that is fewer.
  int threads = 0;
  Device device = Device::cpu;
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
