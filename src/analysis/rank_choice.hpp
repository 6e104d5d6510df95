#pragma once

#include "analysis/projection.hpp"
#include "analysis/rank_data.hpp"
#include "modeweave/analysis.hpp"

namespace modeweave::detail {

struct RankEngines {
  EngineMaker make;
  std::function<CpModel<double>(const Bitif&, std::size_t rank, const CpOptions&)> fit;
};

// The engines must outlive it.
std::unique_ptr<RankData> stored_data(const RankEngines& engines, Bitif cells, int threads);

// Fits from each seed, of which the best comes first.
std::vector<CpModel<double>> fits_from_seeds(const RankData& data, bool is_dense, std::size_t rank,
                                             std::size_t seeds, CpOptions options);
// All but the held-out error.
RankEvidence evidence_of(const RankData& data, const std::vector<CpModel<double>>& models);

inline bool is_mostly_stored(const Bitif& tensor) {
  return 2 * static_cast<double>(tensor.nnz) > cells_in(tensor.shape);
}

// The ranks ascend. If `every_cell` is not null, it is the tensor with its zeros, and cells of it
// are held out.
std::vector<RankEvidence> compare_ranks(const RankEngines& engines, const Bitif& tensor,
                                        const Bitif* every_cell,
                                        const std::vector<std::size_t>& ranks, std::size_t seeds,
                                        const CpOptions& options, int threads);

// The highest of the ranks whose components recur in both halves of the samples, or else zero.
// It looks no further than the place `predicting`.
std::size_t recurring_rank(const RankData& data, const std::vector<std::size_t>& ranks,
                           std::size_t predicting, CpOptions options);

// The place of the least rank whose held-out error is close to the lowest.
std::size_t first_near_lowest(const std::vector<RankEvidence>& evidence, Loss loss);

// Whether its starts agree and its core is consistent. What was not measured does not count.
bool is_sound(const RankEvidence& row);

// `recurring` is unset if no halves were fitted.
RankChoice recommend_rank(std::vector<RankEvidence> evidence, Loss loss,
                          std::optional<std::size_t> recurring);

}  // namespace modeweave::detail
