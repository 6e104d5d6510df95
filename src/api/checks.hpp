// Checks that several public functions share.
#pragma once

#include "core/errors.hpp"
#include "core/shape.hpp"
#include "modeweave/cp.hpp"

namespace modeweave::detail {

// The thread count to use. Throws DeviceError unless the CPU is what was asked for.
int cpu_threads(const Resources& resources);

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
