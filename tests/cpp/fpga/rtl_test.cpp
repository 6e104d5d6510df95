// The RTL's parts, through Verilator.
#include <Vlane.h>
#include <Vmttkrp.h>
#include <Vmttkrp_int.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "backends/fpga/cards/simulated_card.hpp"
#include "cards.hpp"

namespace modeweave::testing {

using namespace detail::fpga;

std::unique_ptr<Card> rtl_card(const CardSettings& settings) {
  Geometry geometry{4, 4, settings.tile_rows, settings.snake, settings.ping_pong};
  if (!settings.integer) return std::make_unique<SimulatedCard<Vmttkrp>>(geometry, settings.stall);
  geometry.units = 2;
  geometry.channels = 1;
  return std::make_unique<SimulatedCard<Vmttkrp_int>>(geometry, settings.stall);
}

namespace {

// The CPU's rounding, with subnormal results flushed. Scaling keeps their digits until then.
float flushed(double exact) {
  if (!(std::abs(exact) < 1)) return static_cast<float>(exact);
  const auto scaled = static_cast<float>(exact * 0x1p64);
  return std::abs(scaled) < 0x1p-62F ? std::copysign(0.0F, scaled) : scaled * 0x1p-64F;
}

// Exponents that meet, cancel, overflow or underflow, and fractions that round to a tie.
float awkward(std::mt19937& random, std::uint32_t usual_exponent) {
  const std::uint32_t exponents[] = {
      0, 1, 254, 255, 127, 103, static_cast<std::uint32_t>(random() % 256)};
  const std::uint32_t exponent =
      random() % 4 == 0 ? exponents[random() % 7] : (usual_exponent + random() % 3) % 256;
  const std::uint32_t fractions[] = {0, 0x7FFFFF, 1U << random() % 23,
                                     static_cast<std::uint32_t>(random())};
  return std::bit_cast<float>(static_cast<std::uint32_t>(random() << 31) | exponent << 23 |
                              (fractions[random() % 4] & 0x7FFFFF));
}

TEST(Rtl, TheFloatUnitsMatchTheCpuBitForBit) {
  struct Inputs {
    float b, c, value, so_far;
  };
  std::mt19937 random(1);
  std::vector<Inputs> inputs;
  for (int n = 0; n < 600'000; ++n) {
    const auto exponent = static_cast<std::uint32_t>(random() % 256);
    const float b = awkward(random, exponent);
    // The multiplier alone, the adder alone, and all three.
    if (n % 3 == 0)
      inputs.push_back(
          {b, awkward(random, n % 2 == 0 ? 127 - exponent % 128 : random() % 256), 1, -0.0F});
    if (n % 3 == 1)
      inputs.push_back({b, 1, 1, awkward(random, exponent + (n % 2 == 0 ? 0 : random() % 30))});
    if (n % 3 == 2)
      inputs.push_back({b, awkward(random, 126), awkward(random, 126), awkward(random, exponent)});
  }
  VerilatedContext context;
  context.threads(1);
  Vlane lane(&context);
  const auto due = [&](std::size_t cycle, std::size_t delay) {
    return inputs[(cycle + inputs.size() - delay) % inputs.size()];
  };
  for (std::size_t cycle = 0; cycle < inputs.size(); ++cycle) {
    lane.b = std::bit_cast<std::uint32_t>(due(cycle, 0).b);
    lane.c = std::bit_cast<std::uint32_t>(due(cycle, 0).c);
    lane.value = std::bit_cast<std::uint32_t>(due(cycle, 3).value);
    lane.so_far = std::bit_cast<std::uint32_t>(due(cycle, 6).so_far);
    for (const int level : {0, 1}) {
      lane.clk = level;
      lane.eval();
    }
    if (cycle < 10) continue;
    const Inputs x = due(cycle, 10);
    const double pair = flushed(double{flushed(x.b)} * flushed(x.c));
    const float expected = flushed(double{flushed(pair * flushed(x.value))} + flushed(x.so_far));
    ASSERT_EQ(lane.sum, std::isnan(expected) ? 0x7FC00000 : std::bit_cast<std::uint32_t>(expected))
        << std::hexfloat << x.b << " * " << x.c << " * " << x.value << " + " << x.so_far;
  }
}

TEST(Rtl, TheRegistersFollowVitissProtocol) {
  SimulatedCard<Vmttkrp_int> card({2, 1});
  EXPECT_EQ(card.read_register(0x00), 4) << "idle";
  card.write_register(0x04, 1);
  card.write_register(0x08, 1);
  EXPECT_FALSE(card.interrupting());
  Banks banks;
  banks.push_back(card.allocate(0, 2));  // Two units, with one empty tile each.
  EXPECT_GT(card.run(banks).total, 64);
  EXPECT_EQ(card.read_register(0x00), 4) << "reading clears done";
  EXPECT_EQ(card.read_register(0x10), 0xFFFFF000);
  EXPECT_EQ(card.read_register(0x14), 0xFF);
  EXPECT_TRUE(card.interrupting());
  card.write_register(0x0C, 1);
  EXPECT_FALSE(card.interrupting());
}

}  // namespace
}  // namespace modeweave::testing
