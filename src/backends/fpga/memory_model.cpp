#include "backends/fpga/memory_model.hpp"

#include <cstring>
#include <stdexcept>
#include <utility>

namespace modeweave::detail::fpga {
namespace {

constexpr std::uint64_t kLatency = 64;
constexpr unsigned kCycle = 9;
constexpr unsigned kBurstBeat = 10;
constexpr unsigned kSingleBeat = 36;
constexpr std::size_t kMostOutstanding = 32;

void require(bool rule, const char* breach) {
  if (!rule)
    throw std::logic_error(std::string("the simulated kernel broke an AXI rule: ") + breach);
}

}  // namespace

MemoryModel::Burst MemoryModel::burst_of(const Address& address, std::uint64_t due) const {
  const std::size_t beats = address.len + 1;
  const std::size_t at = (address.address - base_) / sizeof(Word);
  require(address.address % sizeof(Word) == 0, "an address is not aligned");
  require(address.address % 4096 + beats * sizeof(Word) <= 4096, "a burst crosses a 4 KiB page");
  require(at + beats <= memory_.size(), "a burst leaves its bank");
  return {at, beats, address.id, beats == 1 ? kSingleBeat : kBurstBeat, due};
}

const MemoryModel::Response& MemoryModel::respond() {
  if (serving_ == nullptr) {
    const auto due = [](const std::deque<Burst>& bursts) {
      return bursts.empty() ? UINT64_MAX : bursts[0].due;
    };
    std::deque<Burst>& first = due(reads_) <= due(writes_) ? reads_ : writes_;
    if (due(first) <= now_) serving_ = &first;
  }
  const bool beat = debt_ < kCycle && !stalls();
  response_ = {reads_.size() < kMostOutstanding && !stalls(),
               writes_.size() < kMostOutstanding && !stalls(),
               beat && serving_ == &writes_,
               !answers_.empty() && answers_[0] <= now_ && !stalls(),
               beat && serving_ == &reads_ ? &memory_[reads_[0].at] : nullptr,
               serving_ == &reads_ ? reads_[0].id : 0};
  return response_;
}

bool MemoryModel::accept(const Request& request) {
  const bool written = response_.data_ready && request.data_valid;
  const bool moved = written || response_.data != nullptr;
  if (response_.answer_valid) answers_.pop_front();
  if (moved) {
    Burst& burst = serving_->front();
    if (written) {
      require(request.data_last == (burst.left == 1), "a burst's last beat is marked wrongly");
      std::memcpy(&memory_[burst.at], request.data, sizeof(Word));
      if (request.data_last) answers_.push_back(now_ + kLatency);
    }
    debt_ += burst.cost;
    ++burst.at;
    if (--burst.left == 0) std::exchange(serving_, nullptr)->pop_front();
  }
  if (request.read.valid && response_.read_ready)
    reads_.push_back(burst_of(request.read, now_ + kLatency));
  if (request.write.valid && response_.write_ready)
    writes_.push_back(burst_of(request.write, now_));
  debt_ -= std::min(debt_, kCycle);
  ++now_;
  return moved;
}

}  // namespace modeweave::detail::fpga
