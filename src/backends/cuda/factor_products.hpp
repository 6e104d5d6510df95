#pragma once

#include "backends/cuda/session.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail::cuda {

// A tensor's factors on the device, and their MTTKRP. Factors have padded rows, in their levels'
// numbering.
template <class T>
class FactorProducts {
 public:
  static constexpr Scalar kScalar = tubal::scalar_of<T>();

  FactorProducts(Session& session, const std::vector<Level>& levels, std::size_t rank)
      : session_(session),
        levels_(levels),
        rank_(rank),
        stride_(padded_stride<T>(rank)),
        factors_(levels.size()) {}
  virtual ~FactorProducts() = default;

  // These two give at least `rows` rows, which are zero past the level's own.
  [[nodiscard]] DeviceArray upload(std::size_t mode, MatrixView<T> matrix,
                                   std::size_t rows = 0) const;
  // Queues the work. With `ratios`, it sums each value over the model's.
  [[nodiscard]] virtual DeviceArray mttkrp(std::size_t mode, std::size_t rows, bool ratios) = 0;
  [[nodiscard]] Matrix<T> download(std::size_t mode, const DeviceArray& rows,
                                   const T* absent = nullptr) const;

  [[nodiscard]] const Level& level(std::size_t mode) const {
    return *std::ranges::find(levels_, mode, &Level::mode);
  }
  DeviceArray& factor(std::size_t mode) {
    return factors_[static_cast<std::size_t>(&level(mode) - levels_.data())];
  }
  virtual void factor_changed(std::size_t /*mode*/) {}
  [[nodiscard]] DeviceFactors factors() const;
  [[nodiscard]] std::size_t stride() const { return stride_; }

 protected:
  Session& session_;
  const std::vector<Level>& levels_;
  std::size_t rank_, stride_;
  std::vector<DeviceArray> factors_;
};

}  // namespace modeweave::detail::cuda
