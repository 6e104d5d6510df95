#pragma once

#include "backends/cuda/backends.hpp"
#include "backends/cuda/session.hpp"

namespace modeweave::detail::cuda {

// A sparse tensor's blocks on the device, byte for byte as the host keeps them. Copies share them.
class DeviceTensor {
 public:
  // It uploads nothing if the tensor is on this card already.
  DeviceTensor(Session& session, const Bitif& tensor);

  [[nodiscard]] const DeviceBlocks& blocks() const { return blocks_; }
  [[nodiscard]] Numbering numbering(std::size_t level) const {
    return {indices_[level].get<Index>()};
  }
  // Needed only for arrays that stay on the device.
  void upload_numberings(Session& session, const Bitif& tensor);

  // A matrix's rows in a level's numbering, `stride` apart, and as doubles if it `widens`.
  template <class T>
  [[nodiscard]] DeviceArray gather(Session& session, const Bitif& tensor, std::size_t level,
                                   MatrixView<T> on_device, std::size_t stride,
                                   bool widens = false) {
    upload_numberings(session, tensor);
    const std::size_t count = tensor.levels[level].rows() * stride;
    DeviceArray rows = session.allocate(count * (widens ? sizeof(double) : sizeof(T)));
    session.launch(GatherRows{{},
                              tubal::scalar_of<T>(),
                              count,
                              stride,
                              on_device.cols,
                              numbering(level),
                              on_device.data,
                              on_device.row_stride,
                              on_device.col_stride,
                              rows.get(),
                              widens,
                              session.not_finite()});
    return rows;
  }

 private:
  const MemoryPool* pool_;
  SharedBytes source_;
  DeviceArray stream_, offsets_;
  std::array<DeviceArray, kMaxOrder> indices_;
  DeviceBlocks blocks_{};
};

}  // namespace modeweave::detail::cuda
