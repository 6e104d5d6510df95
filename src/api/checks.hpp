// Checks that several public functions share.
#pragma once

#include "core/errors.hpp"
#include "core/shape.hpp"
#include "engine/support.hpp"
#include "modeweave/cp.hpp"

namespace modeweave::detail {

// Throws DeviceError unless the device does this work and is there. Gives the threads to use.
int require_support(Work work, const Resources& resources, std::size_t processes = 1);

inline bool is_fpga(Device device) { return device == Device::fpga_sim || device == Device::fpga; }

template <class T>
void check_model(const CpView<T>& model) {
  check_order(model.factors.size());
  for (const MatrixView<T>& factor : model.factors) {
    if (factor.cols != model.weights.size()) {
      refuse("a factor has ", factor.cols, " columns, but there are ", model.weights.size(),
             " weights");
    }
  }
}

}  // namespace modeweave::detail
