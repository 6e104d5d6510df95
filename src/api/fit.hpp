// Fits on the back end that the resources and the team call for. With several processes, a tensor
// is this one's shard, and these run inside Team::run.
#pragma once

#include "analysis/projection.hpp"
#include "engine/engine.hpp"
#include "engine/team.hpp"
#include "modeweave/io.hpp"
#include "modeweave/tucker.hpp"

namespace modeweave::detail {

template <class T>
CpModel<T> cp_of_shard(const Bitif& shard, std::size_t rank, const CpOptions& options,
                       const Resources& resources, Team& team, EngineCounts& counts);

TuckerModel tucker_of_shard(const Bitif& shard, const std::vector<std::size_t>& ranks,
                            const TuckerOptions& options, const Resources& resources, Team& team,
                            EngineCounts& counts);

Bitif read_shard(const std::filesystem::path& path, const ReadOptions& options, Team& team);

EngineMaker on_cpu(int threads);

// The same tensor with its zeros stored.
Bitif with_every_cell(const Bitif& shard, Team& team, int threads);

}  // namespace modeweave::detail
