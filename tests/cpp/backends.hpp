// The back ends that the conformance suites run on.
#pragma once

#include <gtest/gtest.h>

#include "backends/cuda/gpu.hpp"
#include "emulated_driver.hpp"
#include "modeweave/modeweave.hpp"

namespace modeweave::testing {

// Stands in for the GPU while it lives, and then checks that no rule was broken and nothing leaked.
class EmulatedGpu {
 public:
  explicit EmulatedGpu(const EmulatedDriver::Settings& settings = {}, std::size_t limit = SIZE_MAX,
                       int card = 0)
      : driver(std::make_shared<EmulatedDriver>(settings)),
        expect_faults_(settings.dropped_wait != SIZE_MAX),
        card_(card) {
    // Small stages make even small transfers go round them several times.
    Gpu::replace(std::make_shared<Gpu>(driver, limit, 1 << 13), card);
  }
  ~EmulatedGpu() {
    Gpu::replace(nullptr, card_);
    EXPECT_EQ(driver->device_bytes(), 0);
    if (!expect_faults_) {
      EXPECT_EQ(driver->faults(), std::vector<std::string>());
    }
  }
  EmulatedGpu(const EmulatedGpu&) = delete;
  EmulatedGpu& operator=(const EmulatedGpu&) = delete;

  std::shared_ptr<EmulatedDriver> driver;

 private:
  bool expect_faults_;
  int card_;
};

// Switches them off while it lives.
struct WithoutHeuristics {
  explicit WithoutHeuristics(const char* names) { setenv("MODEWEAVE_WITHOUT", names, 1); }
  ~WithoutHeuristics() { unsetenv("MODEWEAVE_WITHOUT"); }
  WithoutHeuristics(const WithoutHeuristics&) = delete;
  WithoutHeuristics& operator=(const WithoutHeuristics&) = delete;
};

struct Backend {
  enum Kind { cpu, emulated, gpu };

  const char* name;
  Kind kind;
  tubal::Scheme scheme = tubal::Scheme::automatic;
  std::size_t memory_limit = SIZE_MAX;
};

inline constexpr Backend kSparseBackends[] = {
    {"Cpu", Backend::cpu}, {"Emulated", Backend::emulated}, {"Gpu", Backend::gpu}};

inline void PrintTo(const Backend& backend, std::ostream* out) { *out << backend.name; }

// A fixture's base. A test on a real GPU is skipped where there is none.
class OnBackend : public ::testing::Test {
 protected:
  void use(const Backend& backend) {
    resources.device = backend.kind == Backend::cpu ? Device::cpu : Device::cuda;
    if (backend.kind == Backend::emulated) {
      const std::size_t seed =
          std::hash<std::string>()(::testing::UnitTest::GetInstance()->current_test_info()->name());
      emulated_.emplace(EmulatedDriver::Settings{.seed = seed}, backend.memory_limit);
    } else if (backend.kind == Backend::gpu) {
      const DeviceStatus status = devices()[1];
      if (!status.available) GTEST_SKIP() << "no GPU: " << status.detail;
      limited_ = backend.memory_limit != SIZE_MAX;
      if (limited_) Gpu::replace(std::make_shared<Gpu>(open_nvidia_driver(), backend.memory_limit));
    }
  }
  void TearDown() override {
    if (limited_) Gpu::replace(nullptr);
  }

  Resources resources{.threads = 2};

 private:
  std::optional<EmulatedGpu> emulated_;
  bool limited_ = false;
};

}  // namespace modeweave::testing
