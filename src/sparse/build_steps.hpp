// What building in memory and building on the disk share.
#pragma once

#include "sparse/curve_keys.hpp"
#include "sparse/sort_entries.hpp"
#include "sparse/tile_keys.hpp"

namespace modeweave::detail {

// A tensor with no blocks yet, and with levels that keep the user's numbering.
Bitif choose_layout(const EntrySource& source, const BuildOptions& options);

// Numbers the tensor's rows, and calls body.operator()<Words>(keys) with its traversal's keys.
template <class Body>
void with_keys(const EntrySource& source, Bitif& tensor, int threads, const Body& body) {
  const auto call = [&](const auto& keys) {
    with_key_words(keys.words(),
                   [&]<std::size_t Words>() { body.template operator()<Words>(keys); });
  };
  if (tensor.traversal == Traversal::z || tensor.traversal == Traversal::hilbert)
    return call(CurveKeys(tensor.levels, tensor.traversal == Traversal::hilbert));
  call(TileKeys(tensor.levels, tensor.traversal == Traversal::tiled
                                   ? tile_levels(source, tensor.levels, threads)
                                   : std::vector<RowLookup>(tensor.order())));
}

// Names the second entry that has this key.
template <std::size_t Words, class Keys>
void refuse_duplicate(const EntrySource& source, const Keys& keys, const Key<Words>& repeated) {
  bool seen = false;
  scan_keys<Words>(source, keys, 0, source.size, [&](auto entry, const Key<Words>& key, double) {
    if (key_equal(key, repeated) && std::exchange(seen, true)) {
      throw EntryError(entry,
                       "its cell is a duplicate of an earlier one; sum them or take their mean");
    }
  });
}

// Cuts blocks at their capacity and at the edges of tiles.
template <std::size_t Words, class Keys>
void encode_sorted(std::span<const Record<Words>> records, const Keys& keys, const Bitif& tensor,
                   BlockRun& run) {
  Batch batch;
  run.reserve(records.size(), tensor.order());
  while (!records.empty()) {
    const auto room = records.first(std::min(kBlockCapacity, records.size()));
    const Index tile = keys.tile().get(room[0].key);
    const auto block = std::span(
        room.begin(), std::ranges::partition_point(
                          room, [&](const auto& r) { return keys.tile().get(r.key) == tile; }));
    batch.count = block.size();
    keys.unpack(block, batch);
    for (std::size_t i = 0; i < block.size(); ++i) batch.value[i] = block[i].value;
    run.append(batch, tensor.order(), tensor.dtype);
    records = records.subspan(block.size());
  }
}

}  // namespace modeweave::detail
