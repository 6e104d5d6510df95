#pragma once

#include "backends/fpga/card.hpp"
#include "backends/fpga/plan.hpp"

namespace modeweave::detail::fpga {

// MTTKRP on a card. Each mode's image is made and sent on first use, and
// after that only factors and sums move. N is float, or int32_t for a kernel built for integers,
// whose arithmetic wraps.
template <class N>
class Accelerator {
 public:
  // It works on the values times `scale`. The tensor and the card must outlive it.
  Accelerator(const Bitif& tensor, Card& card, double scale, int threads);

  // factors[mode] is not read. Each panel of 16 columns is one run of the kernel.
  Matrix<N> mttkrp(const std::vector<MatrixView<N>>& factors, std::size_t mode);

  // Over all its runs.
  [[nodiscard]] const Cycles& cycles() const { return cycles_; }
  [[nodiscard]] std::size_t tiles(std::size_t mode) { return prepared(mode).plan.tiles; }

 private:
  struct Prepared {
    ModePlan plan;
    Banks banks;
  };

  Prepared& prepared(std::size_t mode);

  const Bitif& tensor_;
  Card& card_;
  double scale_;
  int threads_;
  std::array<Prepared, kMaxOrder> modes_;
  Cycles cycles_;
};

}  // namespace modeweave::detail::fpga
