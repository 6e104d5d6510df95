// The kernels that the FPGA tests run on. Each is null if this build lacks the tool for it.
#pragma once

#include "backends/fpga/card.hpp"

namespace modeweave::testing {

// How the host uses a kernel. It has four units on four channels, except the RTL's int32 build,
// which has two on one.
struct CardSettings {
  bool integer = false;
  std::size_t slots = 128;
  double stall = 0;
};

std::unique_ptr<detail::fpga::Card> hls_card(const CardSettings& settings);
std::unique_ptr<detail::fpga::Card> rtl_card(const CardSettings& settings);

}  // namespace modeweave::testing
