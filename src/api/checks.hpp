// Checks that several public functions share.
#pragma once

#include "core/errors.hpp"
#include "core/shape.hpp"
#include "modeweave/cp.hpp"

namespace modeweave::detail {

// The thread count to use. Throws DeviceError if the device is not there.
int device_threads(const Resources& resources);
// The same, for `work` that only the `able` devices do.
int threads_for(const char* work, std::initializer_list<Device> able, const Resources& resources);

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
