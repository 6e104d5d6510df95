#pragma once

#include <string>

#include "engine/team.hpp"
#include "modeweave/cp_model.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

// Says that the loss cannot take this value.
std::string outside_range(Loss loss, double value);

// Refuses a tensor, of which this is one process's shard, if the loss cannot take all its values.
void check_range(Loss loss, Missing missing, const Bitif& shard, Team& team, int threads);

}  // namespace modeweave::detail
