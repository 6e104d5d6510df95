#pragma once

#include <span>
#include <vector>

#include "sparse/records.hpp"
#include "sparse/tiling.hpp"

namespace modeweave::detail {

// Keys for the tiled traversal: the tile's number, then each level's row within its stripe.
// With one stripe a level, that is the lexicographic traversal.
class TileKeys {
 public:
  TileKeys(const std::vector<Level>& levels, std::vector<RowLookup> lookups)
      : levels_(levels), lookups_(std::move(lookups)), unit_stripes_(levels.size()) {
    for (std::size_t l = levels.size(); l-- > 0;) {
      Index widest = 0;
      for (std::size_t s = 0; s < levels[l].stripes(); ++s) {
        widest = std::max(widest, levels[l].stripe_rows(s));
      }
      fields_[l] = layout_.add(bits_for(widest));
    }
    // The last level is the longest. Its stripe changes slowest, so its rows are read only once.
    std::size_t tiles = 1;
    for (std::size_t l = 0; l < levels.size(); ++l) {
      const Level& level = levels[l];
      for (std::size_t row = 0; level.stripes() > 1 && row < level.rows(); row += kStripeUnit) {
        const std::size_t stripe = level.stripe_of(static_cast<Index>(row));
        unit_stripes_[l].push_back(
            {level.stripe_starts[stripe], static_cast<Index>(stripe * tiles)});
      }
      tiles *= level.stripes();
    }
    tile_ = layout_.add(bits_for(tiles));
  }

  [[nodiscard]] std::size_t words() const { return layout_.words(); }
  [[nodiscard]] KeyField tile() const { return tile_; }
  // The digit to sort by first.
  [[nodiscard]] KeyField bucket() const { return tile_.bits != 0 ? tile_ : layout_.top(8); }

  // `batch` has one array of indices a mode, and is spoilt. Leaves out the fields below `lowest`.
  template <std::size_t Words>
  void pack(Batch& batch, KeyColumns<Words>& keys, KeyField lowest) const {
    const std::size_t count = batch.count;
    Index tile[kBlockCapacity] = {};
    for (std::size_t l = 0; l < levels_.size(); ++l) {
      const KeyField field = fields_[l];
      const bool wanted = field.word >= lowest.word && field.shift + field.bits > lowest.shift;
      const bool striped = !unit_stripes_[l].empty();
      if (!wanted && !striped) continue;
      Index* rows = batch.index[levels_[l].mode];
      lookups_[l].to_rows(rows, count);
      for (std::size_t i = 0; striped && i < count; ++i) {
        const Stripe stripe = unit_stripes_[l][rows[i] / kStripeUnit];
        rows[i] -= stripe.start;
        tile[i] += stripe.tile_share;
      }
      if (wanted) keys.set(field, rows);
    }
    if (tile_.bits != 0) keys.set(tile_, tile);
  }

  // Gives one array of rows a level, for records of one tile.
  template <std::size_t Words>
  void unpack(std::span<const Record<Words>> records, Batch& batch) const {
    std::size_t tile = tile_.get(records[0].key);
    for (std::size_t l = 0; l < levels_.size(); ++l) {
      const Level& level = levels_[l];
      fields_[l].get(records, level.stripe_starts[tile % level.stripes()], batch.index[l]);
      tile /= level.stripes();
    }
  }

 private:
  struct Stripe {
    Index start;
    Index tile_share;
  };

  const std::vector<Level>& levels_;
  std::vector<RowLookup> lookups_;
  std::vector<std::vector<Stripe>> unit_stripes_;
  KeyLayout layout_;
  KeyField fields_[kMaxOrder];
  KeyField tile_;
};

}  // namespace modeweave::detail
