#include "backends/distributed/partition.hpp"
#include "backends/distributed/shards.hpp"
#include "core/errors.hpp"
#include "core/memory.hpp"
#include "engine/received_entries.hpp"
#include "sparse/build.hpp"

namespace modeweave::detail {

Bitif redistribute(EntrySource& source, const BuildOptions& options, Team& team) {
  const Partition partition(source, team.size(), team);
  ReceivedEntries received(source, std::bind_front(&Partition::owners, &partition), team);
  try {
    Bitif shard = build(received, options);
    trim_heap(shard.stream.size);
    return shard;
  } catch (const EntryError& error) {
    // Its line is known only to the process that read it.
    if (options.duplicates != Duplicates::error) refuse(error.cause());
    Batch cell;
    cell.count = 1;
    received.read(error.entry(), cell);
    std::string indices;
    for (std::size_t mode = 0; mode < source.shape.size(); ++mode)
      indices += concat(' ', cell.index[mode][0]);
    refuse("the entry with 0-based indices", indices, ": ", error.cause());
  }
}

}  // namespace modeweave::detail
