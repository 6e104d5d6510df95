// A GPU in software, as hostile as CUDA's rules allow. It runs nothing until the host waits, and
// then in a random legal order. It runs the real kernels' source with their threads shuffled, and
// notes every breach of the rules in faults().
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <vector>

#include "backends/cuda/driver.hpp"
#include "emulated_memory.hpp"

namespace modeweave::testing {

using namespace detail;
using namespace detail::cuda;

class EmulatedDriver final : public Driver {
 public:
  struct Settings {
    std::uint64_t seed = 0;
    std::size_t capacity = std::size_t{1} << 30;
    // Which call of wait() to ignore, and which device allocation to start failing at.
    std::size_t dropped_wait = SIZE_MAX;
    std::size_t failing_allocation = SIZE_MAX;
    // What every factorisation reports.
    int info = 0;
  };

  struct Counts {
    std::size_t launches = 0;  // Of kernels and library calls.
    std::size_t host_waits = 0;
    std::size_t bytes = 0;  // To and from the host.
  };

  explicit EmulatedDriver(const Settings& settings)
      : settings_(settings), random_(settings.seed), memory_(settings.capacity) {}

  [[nodiscard]] const std::vector<std::string>& faults() const { return faults_; }
  [[nodiscard]] std::size_t waits() const { return waits_; }
  [[nodiscard]] std::size_t allocations() const { return allocations_; }
  [[nodiscard]] std::size_t device_bytes() const { return device_bytes_; }
  [[nodiscard]] std::size_t most_device_bytes() const { return most_device_bytes_; }
  // Whether each kind of Kernel has run.
  [[nodiscard]] const auto& launched() const { return launched_; }
  [[nodiscard]] Counts counts() const { return counts_; }
  // How many of a transfer stream's copies were free to run during an earlier FFT or a later one.
  [[nodiscard]] std::size_t overlaps(Stream stream) const { return overlaps_[index(stream)]; }

  // emulated_streams.cpp
  [[nodiscard]] std::string name() const override { return "emulated"; }
  [[nodiscard]] std::shared_ptr<void> enter() override { return {}; }
  [[nodiscard]] std::size_t free_bytes() override { return settings_.capacity - device_bytes_; }
  void* allocate(Memory kind, std::size_t bytes) override;
  void release(Memory kind, void* memory) noexcept override;
  Event record(Stream stream) override;
  void wait(Stream stream, const Event& event) override;
  void synchronize(const Event& event) override;
  void synchronize() override;
  void copy(Stream stream, void* to, const void* from, std::size_t bytes) override;
  void clear(Stream stream, void* memory, std::size_t bytes) override;

  // emulated_kernels.cpp
  void launch(Stream stream, const Kernel& kernel) override;

  // emulated_routines.cpp
  void fft(const FftCall& call) override;
  void gemm(Stream stream, const GemmCall& call) override;
  std::size_t svd(Stream stream, const FactorCall& call, Vectors vectors, void* values, void* u,
                  void* v) override;
  std::size_t qr(Stream stream, const FactorCall& call, std::size_t q_cols, void* q) override;
  std::size_t invert(Stream stream, const FactorCall& call, void* inverse) override;
  std::size_t invert_batch(Stream stream, const FactorCall& call, void* const* pointers) override;

 private:
  // For each stream, how many of its steps are known to come first.
  using Clock = std::array<std::size_t, kStreams>;

  struct Range {
    const void* begin;
    std::size_t bytes;
    bool written;
  };
  struct Step {
    Clock after;
    std::function<void()> work;
  };
  struct Use {
    std::string name;
    std::size_t stream, step;
    std::vector<Range> ranges;
  };
  struct Allocation {
    Memory kind;
    std::size_t bytes;
  };

  static std::size_t index(Stream stream) { return static_cast<std::size_t>(stream); }
  void queue(Stream stream, const std::string& name, std::vector<Range> ranges,
             std::function<void()> work);
  // Queues a factorisation if it has its work space of `entries` numbers. Gives that in bytes.
  std::size_t factor(Stream stream, const std::string& name, const FactorCall& call,
                     std::size_t entries, std::vector<Range> ranges, std::function<void()> work);
  void run_until(const Clock& goal);
  void require(bool rule, const std::string& breach);
  // The whole allocation that holds an address, or an empty range.
  [[nodiscard]] Range allocation_at(const void* address) const;

  Settings settings_;
  std::mt19937_64 random_;
  CardMemory memory_;
  std::recursive_mutex lock_;
  std::map<const void*, Allocation> live_;
  std::array<std::deque<Step>, kStreams> queued_;
  std::array<Clock, kStreams> clocks_{};
  Clock done_{};
  Clock known_to_host_{};
  std::vector<Use> uses_;
  std::vector<std::string> faults_;
  Clock overlaps_{};
  std::size_t waits_ = 0, allocations_ = 0, device_bytes_ = 0, most_device_bytes_ = 0;
  std::array<bool, std::variant_size_v<Kernel>> launched_{};
  Counts counts_;
};

}  // namespace modeweave::testing
