// The emulated GPU's memory, streams and events.
#include <algorithm>
#include <cstring>

#include "emulated_driver.hpp"

namespace modeweave::testing {
namespace {

template <class Clock>
void advance(Clock& clock, const Clock& other) {
  std::ranges::transform(clock, other, clock.begin(),
                         [](auto a, auto b) { return std::max(a, b); });
}

template <class Clock>
bool covers(const Clock& clock, const Clock& other) {
  return std::ranges::equal(clock, other, std::greater_equal());
}

std::uintptr_t address(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

}  // namespace

void EmulatedDriver::require(bool rule, const std::string& breach) {
  const std::scoped_lock hold(lock_);
  if (!rule) faults_.push_back(breach);
}

void* EmulatedDriver::allocate(Memory kind, std::size_t bytes) {
  const std::scoped_lock hold(lock_);
  if (kind == Memory::device) {
    if (allocations_++ >= settings_.failing_allocation || bytes > free_bytes()) return nullptr;
  }
  void* const memory = kind == Memory::device
                           ? memory_.allocate(bytes)
                           : std::memset(::operator new(bytes, std::align_val_t{256}), 0xFF, bytes);
  if (memory == nullptr) return nullptr;
  if (kind == Memory::device)
    most_device_bytes_ = std::max(most_device_bytes_, device_bytes_ += bytes);
  live_[memory] = {kind, bytes};
  return kind == Memory::device ? memory_.shown(memory) : memory;
}

void EmulatedDriver::release(Memory kind, void* memory) noexcept {
  const std::scoped_lock hold(lock_);
  synchronize();
  memory = memory_.real(memory);
  const auto block = live_.extract(memory);
  require(block && block.mapped().kind == kind, "a release of memory that is not held");
  if (block && kind == Memory::device) device_bytes_ -= block.mapped().bytes;
  kind == Memory::device ? memory_.release(memory)
                         : ::operator delete(memory, std::align_val_t{256});
}

EmulatedDriver::Range EmulatedDriver::allocation_at(const void* pointer) const {
  auto block = live_.upper_bound(pointer);
  if (block == live_.begin()) return {};
  --block;
  if (address(pointer) >= address(block->first) + block->second.bytes) return {};
  return {block->first, block->second.bytes, true};
}

void EmulatedDriver::queue(Stream stream, const std::string& name, std::vector<Range> ranges,
                           std::function<void()> work) {
  const std::scoped_lock hold(lock_);
  if (name != "a copy" && name != "a clear") ++counts_.launches;
  Clock& clock = clocks_[index(stream)];
  advance(clock, known_to_host_);
  for (const Range& range : ranges) {
    const Range whole = allocation_at(range.begin);
    require(address(range.begin) + range.bytes <= address(whole.begin) + whole.bytes,
            name + " uses memory that is neither the device's nor pinned");
  }
  for (const Use& use : uses_) {
    if (clock[use.stream] >= use.step) continue;
    if (name == "a copy" && use.name == "an FFT") ++overlaps_[index(stream)];
    for (const Range& a : use.ranges) {
      for (const Range& b : ranges) {
        const bool apart = address(a.begin) + a.bytes <= address(b.begin) ||
                           address(b.begin) + b.bytes <= address(a.begin);
        require(apart || !(a.written || b.written), name + " is not ordered after " + use.name);
      }
    }
  }
  queued_[index(stream)].push_back({clock, std::move(work)});
  uses_.push_back({name, index(stream), ++clock[index(stream)], std::move(ranges)});
}

// Streams that the goal does not need may run too, or not.
void EmulatedDriver::run_until(const Clock& goal) {
  const std::scoped_lock hold(lock_);
  ++counts_.host_waits;
  while (!covers(done_, goal)) {
    const std::size_t stream = random_() % kStreams;
    std::deque<Step>& steps = queued_[stream];
    for (auto burst = random_() % 8; burst > 0 && !steps.empty() && covers(done_, steps[0].after);
         --burst) {
      steps.front().work();
      steps.pop_front();
      ++done_[stream];
    }
  }
  advance(known_to_host_, goal);
  std::erase_if(uses_, [&](const Use& use) { return use.step <= known_to_host_[use.stream]; });
}

Event EmulatedDriver::record(Stream stream) {
  const std::scoped_lock hold(lock_);
  return std::make_shared<Clock>(clocks_[index(stream)]);
}

void EmulatedDriver::wait(Stream stream, const Event& event) {
  const std::scoped_lock hold(lock_);
  if (waits_++ != settings_.dropped_wait)
    advance(clocks_[index(stream)], *static_cast<Clock*>(event.get()));
}

void EmulatedDriver::synchronize(const Event& event) {
  run_until(*static_cast<Clock*>(event.get()));
}

void EmulatedDriver::synchronize() {
  const std::scoped_lock hold(lock_);
  Clock all{};
  for (const Clock& clock : clocks_) advance(all, clock);
  run_until(all);
}

void EmulatedDriver::copy(Stream stream, void* to, const void* from, std::size_t bytes) {
  const std::scoped_lock hold(lock_);
  to = memory_.real(to);
  from = memory_.real(from);
  const auto is_pinned = [&](const void* pointer) {
    const auto block = live_.find(allocation_at(pointer).begin);
    return block != live_.end() && block->second.kind == Memory::pinned;
  };
  if (is_pinned(to) || is_pinned(from)) counts_.bytes += bytes;
  queue(stream, "a copy", {{to, bytes, true}, {from, bytes, false}},
        [=] { std::memcpy(to, from, bytes); });
}

void EmulatedDriver::clear(Stream stream, void* memory, std::size_t bytes) {
  memory = memory_.real(memory);
  queue(stream, "a clear", {{memory, bytes, true}}, [=] { std::memset(memory, 0, bytes); });
}

}  // namespace modeweave::testing
