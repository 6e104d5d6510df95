// A kernel and its memory: a real card, or a simulation of one.
#pragma once

#include <bit>
#include <memory>
#include <span>
#include <vector>

#include "backends/fpga/image.hpp"
#include "core/errors.hpp"

namespace modeweave::detail::fpga {

// Only a simulation counts them. The last four are summed over the units.
struct Cycles {
  std::uint64_t total = 0;
  std::uint64_t loading = 0, computing = 0, stalled = 0, storing = 0;
};

// Memory on one channel, and the host's copy of it.
class Bank {
 public:
  virtual ~Bank() = default;
  [[nodiscard]] virtual std::span<Word> words() = 0;
  virtual void send(std::size_t at, std::size_t count) = 0;
  virtual void fetch(std::size_t at, std::size_t count) = 0;
};

using Banks = std::vector<std::unique_ptr<Bank>>;

class Card {
 public:
  virtual ~Card() = default;
  [[nodiscard]] virtual Geometry geometry() const = 0;
  virtual std::unique_ptr<Bank> allocate(std::size_t channel, std::size_t words) = 0;
  // Starts the kernel on one bank a channel, and waits for it. Throws DeviceError if it failed.
  virtual Cycles run(const Banks& banks) = 0;
};

inline constexpr unsigned kStatusRegister = 0x40;
// Throws DeviceError if that register tells of an AXI error.
inline void check_status(std::uint32_t status) {
  if (status == 0) return;
  const int bit = std::countr_zero(status);
  throw DeviceError(concat("the FPGA's memory channel ", bit / 2, " answered a ",
                           bit % 2 == 0 ? "read" : "write", " with an error"));
}

// Each throws DeviceError, saying what is missing.
std::unique_ptr<Card> open_simulator();
std::unique_ptr<Card> open_xrt_card();

}  // namespace modeweave::detail::fpga
