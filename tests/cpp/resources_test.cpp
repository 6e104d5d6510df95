#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "core/cgroups.hpp"
#include "core/interrupts.hpp"
#include "core/threads.hpp"
#include "reference.hpp"

namespace modeweave::testing {
namespace {

detail::CgroupLimits limits_under(const std::map<std::string, std::string>& files) {
  const auto root = std::filesystem::temp_directory_path() / ("cgroups" + std::to_string(getpid()));
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  const auto limits = detail::cgroup_limits(root / "membership", root);
  std::filesystem::remove_all(root);
  return limits;
}

TEST(Cgroups, TheTightestLimitOfAnyAncestorHolds) {
  const auto limits = limits_under({{"membership", "0::/job/step\n"},
                                    {"cpu.max", "max 100000\n"},
                                    {"job/cpu.max", "400000 100000\n"},
                                    {"job/memory.max", "5000\n"},
                                    {"job/step/cpu.max", "150000 100000\n"},
                                    {"job/step/memory.max", "max\n"}});
  EXPECT_EQ(limits.cores, 1.5);
  EXPECT_EQ(limits.bytes, 5000);
}

TEST(Cgroups, AContainerOfVersion1SeesItsOwnGroupAsTheRoot) {
  const auto limits = limits_under({{"membership", "3:cpu,cpuacct:/docker/a\n2:memory:/docker/a\n"},
                                    {"cpu,cpuacct/cpu.cfs_quota_us", "200000\n"},
                                    {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
                                    {"memory/memory.limit_in_bytes", "7000\n"}});
  EXPECT_EQ(limits.cores, 2);
  EXPECT_EQ(limits.bytes, 7000);
}

TEST(Cgroups, AQuotaOfMinusOneIsNoLimit) {
  const auto limits = limits_under({{"membership", "3:cpu:/\n"},
                                    {"cpu/cpu.cfs_quota_us", "-1\n"},
                                    {"cpu/cpu.cfs_period_us", "100000\n"}});
  EXPECT_EQ(limits.cores, HUGE_VAL);
  EXPECT_EQ(limits.bytes, HUGE_VAL);
}

TEST(Interrupts, NoTaskStartsOnceTheCheckHasThrown) {
  int done = 0;
  const auto count = [&] { detail::parallel_for(9, 1, [&](std::size_t, std::size_t) { ++done; }); };
  {
    const detail::InterruptScope scope([&] {
      if (done == 4) throw std::range_error("stop");
    });
    EXPECT_THROW(count(), std::range_error);
    EXPECT_EQ(done, 4);
  }
  count();
  EXPECT_EQ(done, 13);
}

}  // namespace
}  // namespace modeweave::testing
