// Cells that a ranker is not fitted to at first, and how well it ranks them.
#pragma once

#include "models/ranker/scores.hpp"

namespace modeweave::detail {

using ScoreWeights = std::array<double, 3>;  // As a model's first three weights.

struct HeldOutRanks {
  double mrr = 0;
  // The mean of 1 / log2(1 + rank), which is steadier.
  double gain = 0;
};

class HeldOutCells {
 public:
  // `modes` are those to rank along. A cell is held out only if each of its labels has another, and
  // none is if there would be fewer than `least`.
  HeldOutCells(MatrixView<std::int64_t> cells, const Shape& shape, ModeOrder modes,
               std::size_t least, std::uint64_t seed, int threads);

  [[nodiscard]] std::size_t count() const { return cells_.rows(); }
  [[nodiscard]] bool has(std::size_t cell) const { return is_held_out_[cell]; }
  // With each of these in place of the model's weights.
  [[nodiscard]] std::vector<HeldOutRanks> ranks(RankerView model,
                                                const std::vector<ScoreWeights>& blends) const;

 private:
  void hide_other_links(MatrixView<std::int64_t> cells, const ModeOrder& chosen, double labels);

  std::vector<bool> is_held_out_;
  Matrix<std::int64_t> cells_;
  ModeOrder modes_;
  std::vector<std::vector<std::int64_t>> known_;  // For each mode and cell, its query's answers.
  int threads_;
};

}  // namespace modeweave::detail
