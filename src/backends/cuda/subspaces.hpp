#pragma once

#include "backends/cuda/device_tensor.hpp"

namespace modeweave::detail::cuda {

struct SubspaceBasis {
  std::size_t rank;
  DeviceArray columns = {};  // By index.
  DeviceArray rows = {};     // In the level's numbering.
};

// What HOOI needs of a tensor on the device.
struct TuckerTensor {
  std::vector<Level> levels;
  bool has_bands;  // Otherwise Y comes whole.
  std::array<Numbering, kMaxOrder> numberings = {};
  // Some rows of Y, given each level's basis.
  std::function<DeviceArray(std::span<const SubspaceBasis>, std::size_t target, Index first,
                            Index rows)>
      band = {};
};

// The factors and the core stay on the device, and the host waits only when it asks for one.
std::unique_ptr<Subspaces> make_subspaces(Session& session, TuckerTensor tensor,
                                          const std::vector<std::size_t>& ranks, DType precision);
std::unique_ptr<Subspaces> make_subspaces(Session& session, const Bitif& tensor,
                                          DeviceTensor blocks, double scale,
                                          const std::vector<std::size_t>& ranks, DType precision);

}  // namespace modeweave::detail::cuda
