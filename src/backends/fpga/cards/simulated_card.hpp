// Runs a Verilator model of hardware/rtl/mttkrp_core.sv, cycle by cycle, through its real ports.
#pragma once

#include <verilated.h>

#include <cstring>
#include <stdexcept>

#include "backends/fpga/host_bank.hpp"
#include "backends/fpga/memory_model.hpp"

namespace modeweave::detail::fpga {

template <class Model>
class SimulatedCard final : public Card {
 public:
  // `stall` is as in MemoryModel.
  explicit SimulatedCard(const Geometry& geometry, double stall = 0)
      : geometry_(geometry), stall_(stall), core_(make_core(context_)) {
    core_->ap_rst_n = 0;
    core_->s_axi_control_awvalid = core_->s_axi_control_wvalid = core_->s_axi_control_arvalid = 0;
    core_->s_axi_control_bready = core_->s_axi_control_rready = 1;
    core_->s_axi_control_wstrb = 0xF;
    for (int cycle = 0; cycle < 4; ++cycle) tick();
    core_->ap_rst_n = 1;
  }

  [[nodiscard]] Geometry geometry() const override { return geometry_; }
  std::unique_ptr<Bank> allocate(std::size_t /*channel*/, std::size_t words) override {
    return std::make_unique<HostBank>(words);
  }

  Cycles run(const Banks& banks) override {
    channels_.clear();
    for (unsigned n = 0; n < banks.size(); ++n) {
      const std::uint64_t base =
          (std::uint64_t{n + 1} << 40) - 4096;  // Carries into the high half.
      channels_.emplace_back(HostBank::memory_of(*banks[n]), base, stall_);
      write_register(0x10 + 12 * n, static_cast<std::uint32_t>(base));
      write_register(0x14 + 12 * n, static_cast<std::uint32_t>(base >> 32));
    }
    cycles_ = {};
    write_register(0x00, 1);
    while ((read_register(0x00) & 2) == 0) {
    }
    if (!std::ranges::all_of(channels_, &MemoryModel::idle)) {
      throw std::logic_error("the simulated kernel finished before its memory had");
    }
    channels_.clear();
    check_status(read_register(kStatusRegister));
    return cycles_;
  }

  void write_register(unsigned address, std::uint32_t value) {
    core_->s_axi_control_awaddr = address;
    core_->s_axi_control_wdata = value;
    core_->s_axi_control_awvalid = core_->s_axi_control_wvalid = 1;
    while (!core_->s_axi_control_bvalid) {
      const bool address_taken = core_->s_axi_control_awready;
      const bool data_taken = core_->s_axi_control_wready;
      tick();
      if (address_taken) core_->s_axi_control_awvalid = 0;
      if (data_taken) core_->s_axi_control_wvalid = 0;
    }
    tick();
  }

  std::uint32_t read_register(unsigned address) {
    core_->s_axi_control_araddr = address;
    core_->s_axi_control_arvalid = 1;
    while (!core_->s_axi_control_rvalid) tick();
    core_->s_axi_control_arvalid = 0;
    const std::uint32_t value = core_->s_axi_control_rdata;
    tick();
    return value;
  }

  // The last channel's memory answers one read's word, or one write, with an error, after so many.
  std::int64_t good_reads = -1, good_writes = -1;

  [[nodiscard]] bool interrupting() const { return core_->irq; }

 private:
  // Registers and memories start with noise in them, so nothing can rely on a clean chip.
  static std::unique_ptr<Model> make_core(VerilatedContext& context) {
    Verilated::threadContextp(&context);
    context.threads(1);
    context.randReset(2);
    context.randSeed(1);
    return std::make_unique<Model>(&context);
  }

  // The channels' ports are packed side by side.
  template <class Port>
  static std::byte* bytes_of(Port& port, std::size_t first) {
    return reinterpret_cast<std::byte*>(&port) + first;
  }
  template <class Port>
  static MemoryModel::Address address_of(std::size_t n, unsigned valid, unsigned id, unsigned len,
                                         Port& addresses) {
    std::uint64_t address = 0;
    std::memcpy(&address, bytes_of(addresses, 8 * n), 8);
    return {(valid >> n & 1) != 0, id >> 5 * n & 31, len >> 8 * n & 255, address};
  }

  void answer() {
    constexpr unsigned kSlaveError = 2;
    Model& core = *core_;
    core.m_axi_arready = core.m_axi_awready = core.m_axi_wready = core.m_axi_bvalid =
        core.m_axi_rvalid = 0;
    core.m_axi_rid = core.m_axi_rresp = core.m_axi_bresp = 0;
    for (std::size_t n = 0; n < channels_.size(); ++n) {
      const MemoryModel::Response& response = channels_[n].respond();
      core.m_axi_arready |= unsigned{response.read_ready} << n;
      core.m_axi_awready |= unsigned{response.write_ready} << n;
      core.m_axi_wready |= unsigned{response.data_ready} << n;
      core.m_axi_bvalid |= unsigned{response.answer_valid} << n;
      core.m_axi_rvalid |= unsigned{response.data != nullptr} << n;
      core.m_axi_rid |= response.id << 5 * n;
      if (response.data != nullptr)
        std::memcpy(bytes_of(core.m_axi_rdata, n * sizeof(Word)), response.data, sizeof(Word));
      if (n + 1 < channels_.size()) continue;
      if (response.data != nullptr && good_reads-- == 0) core.m_axi_rresp = kSlaveError << 2 * n;
      if (response.answer_valid && good_writes-- == 0) core.m_axi_bresp = kSlaveError << 2 * n;
    }
  }

  void tick() {
    Model& core = *core_;
    answer();
    core.ap_clk = 0;
    core.eval();
    bool progress = !core.running;
    for (std::size_t n = 0; n < channels_.size(); ++n) {
      progress |= channels_[n].accept(
          {address_of(n, core.m_axi_arvalid, core.m_axi_arid, core.m_axi_arlen, core.m_axi_araddr),
           address_of(n, core.m_axi_awvalid, core.m_axi_awid, core.m_axi_awlen, core.m_axi_awaddr),
           (core.m_axi_wvalid >> n & 1) != 0, (core.m_axi_wlast >> n & 1) != 0,
           bytes_of(core.m_axi_wdata, n * sizeof(Word))});
    }
    if (core.running) count_cycle();
    quiet_ = progress ? 0 : quiet_ + 1;
    if (quiet_ > kPatience) throw std::logic_error("the simulated kernel has hung");
    core.ap_clk = 1;
    core.eval();
  }

  void count_cycle() {
    static constexpr std::uint64_t Cycles::* kCounts[] = {&Cycles::loading, &Cycles::computing,
                                                          &Cycles::stalled, &Cycles::storing};
    ++cycles_.total;
    for (std::size_t unit = 0; unit < geometry_.units; ++unit)
      ++(cycles_.*kCounts[core_->activity >> 2 * unit & 3]);
  }

  static constexpr unsigned kPatience = 10'000;  // A full queue of records takes a tenth of this.

  Geometry geometry_;
  double stall_;
  VerilatedContext context_;
  std::unique_ptr<Model> core_;
  std::deque<MemoryModel> channels_;
  Cycles cycles_;
  unsigned quiet_ = 0;
};

}  // namespace modeweave::detail::fpga
