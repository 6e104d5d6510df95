#pragma once

#include "backends/cuda/device_tensor.hpp"
#include "backends/cuda/factor_products.hpp"

namespace modeweave::detail::cuda {

// Holds a sparse tensor and its factors on the device.
template <class T>
class DeviceMttkrp final : public FactorProducts<T> {
  using Base = FactorProducts<T>;

 public:
  using Base::kScalar;

  // It works on the values times `scale`.
  DeviceMttkrp(Session& session, const Bitif& tensor, std::size_t rank, double scale);

  [[nodiscard]] DeviceArray mttkrp(std::size_t mode, std::size_t rows, bool ratios) override;
  // As upload and download, for a matrix that is on the device.
  [[nodiscard]] DeviceArray gather(std::size_t mode, MatrixView<T> matrix) {
    return blocks_.gather(session_, tensor_, tensor_.level_of(mode), matrix, stride_);
  }
  [[nodiscard]] CardMatrix scatter(std::size_t mode, const DeviceArray& rows);

  [[nodiscard]] const DeviceBlocks& blocks() const { return blocks_.blocks(); }
  [[nodiscard]] const DeviceTensor& tensor() const { return blocks_; }

 private:
  using Base::session_, Base::rank_, Base::stride_, Base::factors_;

  const Bitif& tensor_;
  DeviceTensor blocks_;
  double scale_;
  DeviceArray busy_rows_;
};

}  // namespace modeweave::detail::cuda
