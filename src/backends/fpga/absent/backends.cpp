// Takes the place of the whole back end in a build with neither the simulator nor the driver.
#include "backends/fpga/backends.hpp"

#include "modeweave/errors.hpp"

namespace modeweave::detail {

std::unique_ptr<fpga::Card> open_fpga(Device device) {
  throw DeviceError(device == Device::fpga_sim
                        ? "this build has no simulator: " MODEWEAVE_NO_VERILATOR
                        : "this build has no XRT: " MODEWEAVE_NO_XRT);
}

// The rest need a card, and none can be opened.
template <class T>
Matrix<T> fpga_mttkrp(const Bitif&, const std::vector<MatrixView<T>>&, std::size_t, fpga::Card&,
                      int) {
  std::terminate();
}
template Matrix<float> fpga_mttkrp(const Bitif&, const std::vector<MatrixView<float>>&, std::size_t,
                                   fpga::Card&, int);
template Matrix<double> fpga_mttkrp(const Bitif&, const std::vector<MatrixView<double>>&,
                                    std::size_t, fpga::Card&, int);

std::unique_ptr<Engine<float>> make_fpga_engine(const Bitif&, std::size_t, fpga::Card&,
                                                EngineCounts&, int) {
  std::terminate();
}

}  // namespace modeweave::detail
