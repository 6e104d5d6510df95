#pragma once

#include "backends/cuda/device_tensor.hpp"

namespace modeweave::detail::cuda {

// The factors and the core stay on the device, and the host waits only when it asks for one.
std::unique_ptr<Subspaces> make_subspaces(Session& session, const Bitif& tensor,
                                          const DeviceTensor& blocks, double scale,
                                          const std::vector<std::size_t>& ranks, DType precision);

}  // namespace modeweave::detail::cuda
