// A process's shard of a tensor: a Bit-IF tensor of the whole shape, with its cell of the
// partition's nonzeros. No process holds more than its shard and one round of the exchange.
#pragma once

#include "engine/team.hpp"
#include "io/tns_file.hpp"

namespace modeweave::detail {

// Sends each of the source's entries to its process.
Bitif redistribute(EntrySource& source, const BuildOptions& options, Team& team);

// Of a tensor that every process has, or else of the sum of the processes' own.
Bitif shard_of_pieces(const Bitif& piece, const BuildOptions& options, Team& team);

// Errors do not name the file.
void require_same_file(const Path& path, Team& team);
Bitif read_bitif_shard(const Path& path, const ReadOptions& options, Team& team);
Bitif read_tns_shard(const Path& path, const ReadOptions& options, Team& team);
// For text that cannot be entered in the middle. Every process gets the same chunks, ending with an
// empty one, and parses them in turn.
Bitif parse_tns_shard(const Path& name, const std::function<std::string()>& next_chunk,
                      const ReadOptions& options, Team& team);

}  // namespace modeweave::detail
