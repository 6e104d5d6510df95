// Checks that several public functions share.
#pragma once

#include "backends/cuda/backends.hpp"
#include "core/errors.hpp"
#include "core/shape.hpp"
#include "engine/support.hpp"
#include "modeweave/cp.hpp"

namespace modeweave::detail {

// Throws DeviceError unless the device does this work and is there. Gives the threads to use.
int require_support(Work work, const Resources& resources, std::size_t processes = 1);

// A tensor that is on a card takes its work there, unless another device is named.
Resources beside(const Bitif& tensor, Work work, Resources resources);
// Gives each of a machine's processes its own card, unless one is named.
Resources with_own_card(Resources resources, Team& team);

inline CudaPlace cuda_place(const Resources& resources, int threads) {
  return {resources.card.value_or(0), threads};
}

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
