#pragma once

#include "backends/cuda/kernels/block.hpp"
#include "objective/cell_judge.hpp"

namespace modeweave::detail::cuda {

struct JudgeCells : FlatKernel<JudgeCells> {
  static constexpr bool kRealOnly = true;
  static constexpr Scalar scalar = Scalar::float64;

  std::size_t count;
  CellJudge judge;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t item) const {
    judge.judge(item);
  }
};

}  // namespace modeweave::detail::cuda
