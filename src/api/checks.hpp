// Checks that several public functions share.
#pragma once

#include "core/errors.hpp"
#include "core/shape.hpp"
#include "modeweave/cp.hpp"

namespace modeweave::detail {

// The thread count to use. Throws DeviceError if the device is not there.
int device_threads(const Resources& resources);
// The same, for `work` that no other device does.
int cpu_threads(const Resources& resources, const char* work);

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
