// The FPGA back end's entry points. Their arguments have been checked, but for the order. The
// kernel computes in float32.
#pragma once

#include "fpga/card.hpp"
#include "kernels/cp_workspace.hpp"
#include "modeweave/resources.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

// For Device::fpga_sim or Device::fpga. Throws DeviceError.
std::unique_ptr<fpga::Card> open_fpga(Device device);

template <class T>
Matrix<T> fpga_mttkrp(const Bitif& tensor, const std::vector<MatrixView<T>>& factors,
                      std::size_t mode, fpga::Card& card, int threads);

// The card does each MTTKRP, and `host`, a workspace for the same tensor, measures the values and
// serves squared_residual. `cycles` keeps the total so far.
std::unique_ptr<CpWorkspace<float>> make_fpga_workspace(const Bitif& tensor, fpga::Card& card,
                                                        std::unique_ptr<CpWorkspace<float>> host,
                                                        std::uint64_t& cycles, int threads);

}  // namespace modeweave::detail
