#pragma once

#include <algorithm>

#include "backends/fpga/card.hpp"

namespace modeweave::detail::fpga {

// A simulation's bank. Its two copies are apart, so a missed transfer shows as it would on a card.
class HostBank final : public Bank {
 public:
  explicit HostBank(std::size_t words) : on_card(words), on_host_(words) {}

  [[nodiscard]] std::span<Word> words() override { return on_host_; }
  void send(std::size_t at, std::size_t count) override {
    std::copy_n(on_host_.data() + at, count, on_card.data() + at);
  }
  void fetch(std::size_t at, std::size_t count) override {
    std::copy_n(on_card.data() + at, count, on_host_.data() + at);
  }

  static std::span<Word> memory_of(Bank& bank) { return static_cast<HostBank&>(bank).on_card; }

  std::vector<Word> on_card;

 private:
  std::vector<Word> on_host_;
};

}  // namespace modeweave::detail::fpga
