#include "sparse/curve_keys.hpp"

namespace modeweave::detail {
namespace {

// Below bit `place`: where `axis` has that bit, reflects `first`; elsewhere, swaps the two.
// It is its own inverse.
void reflect_or_swap(Index* first, Index* axis, unsigned place, std::size_t count) {
  const Index below = (Index{1} << place) - 1;
  for (std::size_t i = 0; i < count; ++i) {
    const Index reflect = Index{0} - (axis[i] >> place & 1U);
    const Index swap = (first[i] ^ axis[i]) & below & ~reflect;
    axis[i] ^= swap;
    first[i] ^= swap | (below & reflect);
  }
}

void xor_into(Index* target, const Index* source, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) target[i] ^= source[i];
}

}  // namespace

CurveKeys::CurveKeys(const std::vector<Level>& levels, bool hilbert) : hilbert_(hilbert) {
  for (const Level& level : levels) {
    modes_.push_back(level.mode);
    depth_ = std::max(depth_, bits_for(level.rows()));
  }
  for (unsigned place = 0; place < depth_; ++place) {
    for (std::size_t l = levels.size(); l-- > 0;) {
      // Hilbert's curve mixes the axes, so each needs the longest one's bits.
      if (hilbert || place < bits_for(levels[l].rows()))
        bits_.push_back({l, place, layout_.add(1)});
    }
  }
}

void CurveKeys::to_hilbert(const Axes& axes, std::size_t count) const {
  const std::size_t order = modes_.size();
  for (unsigned place = depth_; place-- > 1;) {
    for (std::size_t l = 0; l < order; ++l) reflect_or_swap(axes[0], axes[l], place, count);
  }
  // The interleaved bits are now a Gray code: each becomes the parity of itself and those above.
  for (std::size_t l = 1; l < order; ++l) xor_into(axes[l], axes[l - 1], count);
  Index parity_above[kBlockCapacity];
  for (std::size_t i = 0; i < count; ++i) {
    Index parity = axes[order - 1][i] >> 1;
    for (unsigned reach = 1; reach < 32; reach *= 2) parity ^= parity >> reach;
    parity_above[i] = parity;
  }
  for (std::size_t l = 0; l < order; ++l) xor_into(axes[l], parity_above, count);
}

void CurveKeys::from_hilbert(const Axes& axes, std::size_t count) const {
  const std::size_t order = modes_.size();
  Index bit_above[kBlockCapacity];
  for (std::size_t i = 0; i < count; ++i) bit_above[i] = axes[order - 1][i] >> 1;
  for (std::size_t l = order; l-- > 1;) xor_into(axes[l], axes[l - 1], count);
  xor_into(axes[0], bit_above, count);
  for (unsigned place = 1; place < depth_; ++place) {
    for (std::size_t l = order; l-- > 0;) reflect_or_swap(axes[0], axes[l], place, count);
  }
}

}  // namespace modeweave::detail
