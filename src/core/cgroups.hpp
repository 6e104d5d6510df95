// What a container or a batch job lets this process use.
#pragma once

#include <cmath>
#include <filesystem>

namespace modeweave::detail {

struct CgroupLimits {
  double cores = HUGE_VAL;
  double bytes = HUGE_VAL;
};

// The tightest limits of the process's control groups and their ancestors, of version 1 or 2.
CgroupLimits cgroup_limits(const std::filesystem::path& membership = "/proc/self/cgroup",
                           const std::filesystem::path& mounts = "/sys/fs/cgroup");

}  // namespace modeweave::detail
