#pragma once

#include "engine/engine.hpp"
#include "engine/team.hpp"

namespace modeweave::detail {

// The CPU's engine for this process's shard, with the exchange of rows added. `counts` gets the
// bytes of the rows that this process sends or gets for its ghost rows.
template <class T>
std::unique_ptr<Engine<T>> make_distributed_engine(const Bitif& shard, std::size_t rank, Team& team,
                                                   EngineCounts& counts, int threads);

}  // namespace modeweave::detail
