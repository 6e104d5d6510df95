#pragma once

#include <span>
#include <vector>

#include "sparse/bitif.hpp"
#include "sparse/records.hpp"

namespace modeweave::detail {

// Keys for the Z and Hilbert traversals: the levels' bits, interleaved. Hilbert's curve first
// reflects and swaps each sub-cube's axes (Skilling's method). The methods are those of TileKeys.
class CurveKeys {
 public:
  CurveKeys(const std::vector<Level>& levels, bool hilbert);

  [[nodiscard]] std::size_t words() const { return layout_.words(); }
  [[nodiscard]] static KeyField tile() { return {}; }
  [[nodiscard]] KeyField bucket() const { return layout_.top(8); }

  template <std::size_t Words>
  void pack(Batch& batch, KeyColumns<Words>& keys, KeyField /*lowest*/) const {
    Axes axes{};
    for (std::size_t l = 0; l < modes_.size(); ++l) axes[l] = batch.index[modes_[l]];
    if (hilbert_) to_hilbert(axes, batch.count);
    Index bits[kBlockCapacity];
    for (const KeyBit& bit : bits_) {
      for (std::size_t i = 0; i < batch.count; ++i) bits[i] = axes[bit.level][i] >> bit.place & 1U;
      keys.set(bit.field, bits);
    }
  }

  template <std::size_t Words>
  void unpack(std::span<const Record<Words>> records, Batch& batch) const {
    Axes axes{};
    for (std::size_t l = 0; l < modes_.size(); ++l) {
      axes[l] = batch.index[l];
      std::fill_n(axes[l], records.size(), 0);
    }
    for (const KeyBit bit : bits_) {
      for (std::size_t i = 0; i < records.size(); ++i) {
        axes[bit.level][i] |= bit.field.get(records[i].key) << bit.place;
      }
    }
    if (hilbert_) from_hilbert(axes, records.size());
  }

 private:
  using Axes = std::array<Index*, kMaxOrder>;
  struct KeyBit {
    std::size_t level;
    unsigned place;
    KeyField field;
  };

  void to_hilbert(const Axes& axes, std::size_t count) const;
  void from_hilbert(const Axes& axes, std::size_t count) const;

  bool hilbert_;
  unsigned depth_ = 0;
  ModeOrder modes_;
  KeyLayout layout_;
  std::vector<KeyBit> bits_;
};

}  // namespace modeweave::detail
