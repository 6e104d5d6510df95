#pragma once

#include "backends/cuda/session.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail::cuda {

// A sparse tensor's blocks on the device, byte for byte as the host keeps them.
class DeviceTensor {
 public:
  DeviceTensor(Session& session, const Bitif& tensor)
      : stream_(session.upload(tensor.stream.data.get(),
                               tensor.blocks() == 0 ? 0 : tensor.stream.size + kBlockOverread)),
        offsets_(
            session.upload(tensor.offsets.data(), tensor.offsets.size() * sizeof(std::uint64_t))),
        blocks_{stream_.get<std::uint32_t>(), offsets_.get<std::uint64_t>(), tensor.blocks(),
                static_cast<unsigned>(tensor.order())} {}

  [[nodiscard]] const DeviceBlocks& blocks() const { return blocks_; }

 private:
  DeviceArray stream_, offsets_;
  DeviceBlocks blocks_;
};

}  // namespace modeweave::detail::cuda
