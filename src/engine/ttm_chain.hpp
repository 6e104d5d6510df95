#pragma once

#include "core/shape.hpp"
#include "modeweave/sparse_tensor.hpp"

namespace modeweave::detail {

// Y is the tensor times the factors of all modes but one, unfolded with a row for each index of
// that one. It can be huge, so it is only ever multiplied. The engine must outlive this.
class TtmChain {
 public:
  virtual ~TtmChain() = default;

  // Y's columns go by the other modes in this order, with the last fastest.
  [[nodiscard]] virtual ModeOrder mode_order() const = 0;
  // How many of Y's rows take room.
  [[nodiscard]] virtual std::size_t stored_rows(std::size_t mode) const = 0;

  virtual void set_factor(std::size_t mode, MatrixView<double> factor) = 0;
  // With `keep`, Y is computed now, and not again for each product.
  virtual void leave_out(std::size_t mode, bool keep) = 0;
  // `rows` times Y's transpose.
  [[nodiscard]] virtual Matrix<double> times(MatrixView<double> rows) = 0;
  // The transpose of that mode's own factor, times Y.
  [[nodiscard]] virtual Matrix<double> core() = 0;
};

}  // namespace modeweave::detail
