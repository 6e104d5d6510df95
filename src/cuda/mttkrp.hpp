#pragma once

#include "cuda/device_tensor.hpp"

namespace modeweave::detail::cuda {

// Holds a tensor and its factors on the device. Factors have padded rows, in their levels'
// numbering.
template <class T>
class DeviceMttkrp {
 public:
  static constexpr Scalar kScalar = tubal::scalar_of<T>();

  // It works on the values times `scale`.
  DeviceMttkrp(Session& session, const Bitif& tensor, std::size_t rank, double scale);

  void set_factor(std::size_t mode, MatrixView<T> factor);
  void set_factor(std::size_t mode, DeviceArray rows) {
    factors_[tensor_.level_of(mode)] = std::move(rows);
  }
  [[nodiscard]] Matrix<T> get_factor(std::size_t mode) const;
  // Queues the work. The result has at least `rows` rows, and is zero past the level's own.
  [[nodiscard]] DeviceArray mttkrp(std::size_t mode, std::size_t rows = 0) const;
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
