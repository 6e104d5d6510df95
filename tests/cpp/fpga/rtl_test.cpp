// The RTL's parts, through Verilator.
#include <Vlane.h>
#include <Vmttkrp.h>
#include <Vmttkrp_int.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "../reference.hpp"
#include "backends/fpga/accelerator.hpp"
#include "backends/fpga/cards/simulated_card.hpp"
#include "cards.hpp"

namespace modeweave::testing {

using namespace detail::fpga;

std::unique_ptr<Card> rtl_card(const CardSettings& settings) {
  Geometry geometry{4, 4, settings.slots};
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
  // Each case takes two rounds of one accumulator: one sets its sum, and the next adds the term.
  const auto record_at = [&](std::size_t cycle) {
    const Inputs x = inputs[(cycle / (2 * kAccumulators) * kAccumulators + cycle % kAccumulators) %
                            inputs.size()];
    const bool begins = cycle / kAccumulators % 2 == 0;
    return std::pair{begins ? Inputs{x.so_far, 1, 1, 0} : x, begins};
  };
  lane.pauses = lane.takes_carry = 0;
  lane.adds = 1;
  for (std::size_t cycle = 21; cycle < 2 * inputs.size(); ++cycle) {
    lane.b = std::bit_cast<std::uint32_t>(record_at(cycle).first.b);
    lane.c = std::bit_cast<std::uint32_t>(record_at(cycle).first.c);
    lane.value = std::bit_cast<std::uint32_t>(record_at(cycle - 5).first.value);
    lane.begins_row = record_at(cycle - 12).second ? 1 : 0;
    for (const int level : {0, 1}) {
      lane.clk = level;
      lane.eval();
    }
    const auto [x, begins] = record_at(cycle - 21);
    if (cycle < 60 || begins) continue;
    const double pair = flushed(double{flushed(x.b)} * flushed(x.c));
    const float expected =
        flushed(double{flushed(pair * flushed(x.value))} + (flushed(x.so_far) + 0.0F));
    ASSERT_EQ(lane.sum, std::isnan(expected) ? 0x7FC00000 : std::bit_cast<std::uint32_t>(expected))
        << std::hexfloat << x.b << " * " << x.c << " * " << x.value << " + " << x.so_far;
  }
}

TEST(Rtl, AnAxiErrorEndsTheRunAndIsReported) {
  const Shape shape = {90, 200, 30};
  const SparseTensor x = to_tensor(random_cells(shape, 600, 1), shape);
  const Matrix<std::int32_t> ones(200, 1, 1);
  SimulatedCard<Vmttkrp_int> card({2, 1, 128}, 0.2);
  Accelerator<std::int32_t> accelerator(detail::Bitif::of(x), card, 100, 1);
  const auto run = [&] { return accelerator.mttkrp({ones.view(), ones.view(), ones.view()}, 0); };
  const Matrix<std::int32_t> expected = run();
  for (const auto& [reads, writes] : {std::pair{0, -1}, {40, -1}, {200, -1}, {-1, 0}, {-1, 3}}) {
    card.good_reads = reads;
    card.good_writes = writes;
    EXPECT_THROW(run(), DeviceError);
    EXPECT_EQ(card.read_register(kStatusRegister), reads >= 0 ? 1 : 2);
    EXPECT_TRUE(std::equal(expected.data(), expected.data() + shape[0], run().data()));
  }
}

TEST(Rtl, TheRegistersFollowVitissProtocol) {
  SimulatedCard<Vmttkrp_int> card({2, 1});
  EXPECT_EQ(card.read_register(0x00), 4) << "idle";
  card.write_register(0x04, 1);
  card.write_register(0x08, 1);
  EXPECT_FALSE(card.interrupting());
  Banks banks;
  banks.push_back(card.allocate(0, 2));  // Two units, with nothing to do.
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
