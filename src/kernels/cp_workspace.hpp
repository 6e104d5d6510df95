// What CP-ALS needs from a back end. The workspace holds the tensor and the factors, so that a
// back end can fuse the steps of an update and keep everything on its device.
#pragma once

#include <span>
#include <vector>

#include "modeweave/matrix.hpp"

namespace modeweave::detail {

// The workspace works on the tensor times `scale`, a power of two that keeps squares in range.
struct ValueScale {
  double scale = 1;
  double squared_norm = 0;  // After scaling.
};

// Turns an MTTKRP row into a factor row, by multiplying it by one or two square matrices in turn.
struct RowRule {
  std::vector<Matrix<double>> steps;
};

struct ModeSummary {
  // Of the new factor.
  Matrix<double> gram;
  // The sum, over all rows and columns, of MTTKRP times new factor, column by column.
  std::vector<double> column_dots;
};

template <class T>
class CpWorkspace {
 public:
  virtual ~CpWorkspace() = default;

  [[nodiscard]] virtual const Shape& shape() const = 0;
  [[nodiscard]] virtual ValueScale value_scale() const = 0;

  virtual void set_factor(std::size_t mode, MatrixView<T> factor) = 0;
  // Hands over an updated factor. The workspace may free its own copy, until set_factor.
  [[nodiscard]] virtual Matrix<T> take_factor(std::size_t mode) = 0;

  // Replaces a factor with `rule` applied to each row of its MTTKRP.
  virtual ModeSummary update_mode(std::size_t mode, const RowRule& rule) = 0;

  // |X - M|^2 for the factors times these weights, accurate even when it is near zero. Slow.
  [[nodiscard]] virtual double squared_residual(std::span<const double> weights) const = 0;
};

}  // namespace modeweave::detail
