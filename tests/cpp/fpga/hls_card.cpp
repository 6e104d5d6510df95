// C simulation of the HLS kernel.
#include "backends/fpga/host_bank.hpp"
#include "cards.hpp"
#include "unit.hpp"

extern "C" void mttkrp(modeweave_hls::Word*, modeweave_hls::Word*, modeweave_hls::Word*,
                       modeweave_hls::Word*, unsigned);

namespace modeweave::testing {
namespace {

using namespace detail::fpga;

class HlsCard final : public Card {
 public:
  explicit HlsCard(const CardSettings& settings) : settings_(settings) {}

  [[nodiscard]] Geometry geometry() const override { return {4, 4, settings_.slots}; }
  std::unique_ptr<Bank> allocate(std::size_t /*channel*/, std::size_t words) override {
    return std::make_unique<HostBank>(words);
  }

  Cycles run(const Banks& banks) override {
    std::vector<modeweave_hls::Word> memory[4];
    for (std::size_t channel = 0; channel < 4; ++channel) {
      for (const Word& word : HostBank::memory_of(*banks[channel])) {
        modeweave_hls::Word& wide = memory[channel].emplace_back(0);
        for (int n = 0; n < 16; ++n) wide.range(32 * n + 31, 32 * n) = word.lanes[n];
      }
    }
    if (settings_.integer) {
      modeweave_hls::run_units<unsigned>(memory[0].data(), memory[1].data(), memory[2].data(),
                                         memory[3].data());
    } else {
      ::mttkrp(memory[0].data(), memory[1].data(), memory[2].data(), memory[3].data(), 0);
    }
    for (std::size_t channel = 0; channel < 4; ++channel) {
      const modeweave_hls::Word* wide = memory[channel].data();
      for (Word& word : HostBank::memory_of(*banks[channel])) {
        for (unsigned n = 0; n < 16; ++n) word.lanes[n] = modeweave_hls::field(*wide, n);
        ++wide;
      }
    }
    return {};
  }

 private:
  CardSettings settings_;
};

}  // namespace

std::unique_ptr<Card> hls_card(const CardSettings& settings) {
  return std::make_unique<HlsCard>(settings);
}

}  // namespace modeweave::testing
