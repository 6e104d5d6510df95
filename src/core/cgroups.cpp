#include "core/cgroups.hpp"

#include <algorithm>
#include <fstream>
#include <string>

namespace modeweave::detail {
namespace {

// No limit is written as "max" or -1.
void tighten(CgroupLimits& limits, const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  const bool has_quota = std::ifstream(group / "cpu.max") >> quota >> period ||
                         (std::ifstream(group / "cpu.cfs_quota_us") >> quota &&
                          std::ifstream(group / "cpu.cfs_period_us") >> period);
  if (has_quota && quota > 0 && period > 0) limits.cores = std::min(limits.cores, quota / period);
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    double bytes = 0;
    if (std::ifstream(group / name) >> bytes && bytes > 0)
      limits.bytes = std::min(limits.bytes, bytes);
  }
}

}  // namespace

CgroupLimits cgroup_limits(const std::filesystem::path& membership,
                           const std::filesystem::path& mounts) {
  CgroupLimits limits;
  std::ifstream lines(membership);
  std::string number;
  std::string controllers;  // None in version 2. In version 1, they name the mount.
  std::string path;
  while (std::getline(lines, number, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, path)) {
    // A container may see its own group as the root, and the path's other steps not at all.
    std::filesystem::path group = mounts / controllers;
    tighten(limits, group);
    for (const auto& step : std::filesystem::path(path).relative_path())
      tighten(limits, group /= step);
  }
  return limits;
}

}  // namespace modeweave::detail
