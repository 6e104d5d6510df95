#pragma once

#include "backends/cuda/device_tensor.hpp"

namespace modeweave::detail::cuda {

// Holds a tensor and its factors on the device. Factors have padded rows, in their levels'
// numbering.
template <class T>
class DeviceMttkrp {
 public:
  static constexpr Scalar kScalar = tubal::scalar_of<T>();

  // It works on the values times `scale`.
  DeviceMttkrp(Session& session, const Bitif& tensor, std::size_t rank, double scale);

  // These two give at least `rows` rows, which are zero past the level's own.
  [[nodiscard]] DeviceArray upload(std::size_t mode, MatrixView<T> matrix,
                                   std::size_t rows = 0) const;
  // Queues the work. With `ratios`, it sums each value over the model's.
  [[nodiscard]] DeviceArray mttkrp(std::size_t mode, std::size_t rows = 0,
                                   bool ratios = false) const;
  [[nodiscard]] Matrix<T> download(std::size_t mode, const DeviceArray& rows,
                                   const T* absent = nullptr) const;
  // The same two for a matrix that is on the device.
  [[nodiscard]] DeviceArray gather(std::size_t mode, MatrixView<T> matrix) {
    return blocks_.gather(session_, tensor_, tensor_.level_of(mode), matrix, stride_);
  }
  [[nodiscard]] CardMatrix scatter(std::size_t mode, const DeviceArray& rows);

  DeviceArray& factor(std::size_t mode) { return factors_[tensor_.level_of(mode)]; }
  [[nodiscard]] DeviceFactors factors() const;
  [[nodiscard]] const DeviceBlocks& blocks() const { return blocks_.blocks(); }
  [[nodiscard]] const DeviceTensor& tensor() const { return blocks_; }
  [[nodiscard]] std::size_t stride() const { return stride_; }

 private:
  Session& session_;
  const Bitif& tensor_;
  DeviceTensor blocks_;
  std::size_t rank_, stride_;
  double scale_;
  std::vector<DeviceArray> factors_;
  DeviceArray busy_rows_;
};

}  // namespace modeweave::detail::cuda
