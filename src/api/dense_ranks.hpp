// The choice of a rank for a dense array. All its fits share one compression, and need no polish.
#pragma once

#include "analysis/rank_data.hpp"
#include "dense/compression.hpp"
#include "engine/value_scale.hpp"
#include "modeweave/analysis.hpp"

namespace modeweave::detail {

class DenseRanks final : public RankData {
 public:
  DenseRanks(DenseArray<double> x, std::size_t highest_rank, std::uint64_t seed, int threads);

  [[nodiscard]] const Shape& shape() const override { return x_.shape; }
  [[nodiscard]] CpModel<double> fit(std::size_t rank, const CpOptions& options) const override;
  [[nodiscard]] double core_consistency(const CpModel<double>& model) const override;
  [[nodiscard]] std::unique_ptr<RankData> part(std::size_t mode,
                                               const std::vector<bool>& is_kept) const override;
  // The ranks ascend.
  [[nodiscard]] std::vector<RankEvidence> compare(const std::vector<std::size_t>& ranks,
                                                  std::size_t seeds,
                                                  const CpOptions& options) const;

 private:
  // The same, but these cells are filled in from the others.
  [[nodiscard]] DenseRanks without(const ModeOrder& hidden) const;

  DenseArray<double> x_;
  std::size_t highest_rank_;
  std::uint64_t seed_;
  int threads_;
  ValueScale values_;
  Compression compression_;
};

}  // namespace modeweave::detail
