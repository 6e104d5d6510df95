#pragma once

#include <deque>
#include <random>
#include <span>

#include "backends/fpga/image.hpp"

namespace modeweave::detail::fpga {

// One memory channel, cycle by cycle, as an AXI4 slave. Reads and writes share 64 bytes a cycle, at
// 90% efficiency in bursts and 25% for single beats. A read's data, and a write's answer, take 64
// cycles. A breach of the protocol throws std::logic_error.
class MemoryModel {
 public:
  struct Address {
    bool valid;
    unsigned id, len;
    std::uint64_t address;
  };
  struct Request {
    Address read, write;
    bool data_valid, data_last;
    const void* data;
  };
  struct Response {
    bool read_ready, write_ready, data_ready, answer_valid;
    const Word* data;  // Null if there is none.
    unsigned id;
  };

  // Each signal is also withheld at random, with chance `stall`.
  MemoryModel(std::span<Word> memory, std::uint64_t base, double stall)
      : memory_(memory), base_(base), stall_(stall), random_(base) {}

  // A cycle is one call of each. The second returns whether any data moved.
  const Response& respond();
  bool accept(const Request& request);
  [[nodiscard]] bool idle() const { return reads_.empty() && writes_.empty() && answers_.empty(); }

 private:
  struct Burst {
    std::size_t at, left;
    unsigned id, cost;
    std::uint64_t due;
  };

  [[nodiscard]] Burst burst_of(const Address& address, std::uint64_t due) const;
  bool stalls() { return stall_ > 0 && std::bernoulli_distribution(stall_)(random_); }

  std::span<Word> memory_;
  std::uint64_t base_;
  double stall_;
  std::mt19937_64 random_;
  std::uint64_t now_ = 0;
  unsigned debt_ = 0;  // The bus's time that is spoken for, in ninths of a cycle.
  std::deque<Burst> reads_, writes_;
  std::deque<Burst>* serving_ = nullptr;
  std::deque<std::uint64_t> answers_;
  Response response_{};
};

}  // namespace modeweave::detail::fpga
