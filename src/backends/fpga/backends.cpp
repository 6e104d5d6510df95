#include "backends/fpga/backends.hpp"

#include <algorithm>

#include "backends/fpga/accelerator.hpp"
#include "core/errors.hpp"
#include "core/host_device.hpp"
#include "core/memory.hpp"

namespace modeweave::detail {
namespace {

double scale_of_values(const Bitif& tensor) {
  double largest = 0;
  double values[kBlockRoom];
  for (std::size_t number = 0; number < tensor.blocks(); ++number) {
    const BlockReader block = tensor.block(number);
    block.values(1.0, values);
    for (std::size_t i = 0; i < block.count(); ++i)
      largest = std::max(largest, std::abs(values[i]));
  }
  return unit_scale(largest);
}

// Each column is brought near 1, so that float32 holds it. Its exponent goes to `exponents`.
template <class T>
Matrix<float> narrowed(MatrixView<T> factor, std::vector<int>& exponents) {
  require_memory(4 * static_cast<double>(factor.rows * factor.cols), "a factor");
  std::vector<double> scales(factor.cols);
  for (std::size_t i = 0; i < factor.rows; ++i) {
    for (std::size_t r = 0; r < factor.cols; ++r)
      scales[r] = std::max<double>(scales[r], std::abs(factor(i, r)));
  }
  for (std::size_t r = 0; r < factor.cols; ++r)
    exponents[r] -= std::ilogb(scales[r] = unit_scale(scales[r]));
  Matrix<float> result(factor.rows, factor.cols);
  for (std::size_t i = 0; i < factor.rows; ++i) {
    for (std::size_t r = 0; r < factor.cols; ++r)
      result(i, r) = static_cast<float>(factor(i, r) * scales[r]);
  }
  return result;
}

}  // namespace

std::unique_ptr<fpga::Card> open_fpga(Device device) {
  if (device == Device::fpga_sim) {
#ifndef MODEWEAVE_NO_VERILATOR
    return fpga::open_simulator();
#else
    throw DeviceError("this build has no simulator: " MODEWEAVE_NO_VERILATOR);
#endif
  }
#ifndef MODEWEAVE_NO_XRT
  return fpga::open_xrt_card();
#else
  throw DeviceError("this build has no XRT: " MODEWEAVE_NO_XRT);
#endif
}

template <class T>
Matrix<T> fpga_mttkrp(const Bitif& tensor, const std::vector<MatrixView<T>>& factors,
                      std::size_t mode, fpga::Card& card, int threads) {
  const double scale = scale_of_values(tensor);
  fpga::Accelerator<float> accelerator(tensor, card, scale, threads);
  std::vector<int> exponents(factors[mode == 0 ? 1 : 0].cols, -std::ilogb(scale));
  std::vector<Matrix<float>> narrow(tensor.order());
  std::vector<MatrixView<float>> views;
  for (std::size_t m = 0; m < tensor.order(); ++m) {
    if (m != mode) narrow[m] = narrowed(factors[m], exponents);
    views.push_back(narrow[m].view());
  }
  const Matrix<float> sums = accelerator.mttkrp(views, mode);
  Matrix<T> result(sums.rows(), sums.cols());
  for (std::size_t i = 0; i < sums.rows(); ++i) {
    for (std::size_t r = 0; r < sums.cols(); ++r)
      result(i, r) = std::ldexp(T{sums(i, r)}, exponents[r]);
  }
  return result;
}

template Matrix<float> fpga_mttkrp(const Bitif&, const std::vector<MatrixView<float>>&, std::size_t,
                                   fpga::Card&, int);
template Matrix<double> fpga_mttkrp(const Bitif&, const std::vector<MatrixView<double>>&,
                                    std::size_t, fpga::Card&, int);

}  // namespace modeweave::detail
