#pragma once

#include "analysis/projection.hpp"
#include "modeweave/analysis.hpp"

namespace modeweave::detail {

// `ranks` ascend. If the loss visits zeros, they are stored, and the options call no cell missing.
RankChoice compare_ranks(const EngineMaker& make_engine, const Bitif& tensor,
                         const std::vector<std::size_t>& ranks, std::size_t seeds,
                         const CpOptions& options, int threads);

}  // namespace modeweave::detail
