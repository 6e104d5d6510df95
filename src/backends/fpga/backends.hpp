// The FPGA back end's entry points. Their arguments have been checked. The kernel computes in
// float32.
#pragma once

#include "backends/fpga/card.hpp"
#include "engine/engine.hpp"
#include "modeweave/resources.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

// For Device::fpga_sim or Device::fpga. Throws DeviceError.
std::unique_ptr<fpga::Card> open_fpga(Device device);

template <class T>
Matrix<T> fpga_mttkrp(const Bitif& tensor, const std::vector<MatrixView<T>>& factors,
                      std::size_t mode, fpga::Card& card, int threads);

// The card does each MTTKRP, and the CPU applies the rules.
std::unique_ptr<Engine<float>> make_fpga_engine(const Bitif& tensor, std::size_t rank,
                                                fpga::Card& card, EngineCounts& counts,
                                                int threads);

}  // namespace modeweave::detail
