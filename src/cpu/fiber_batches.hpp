// Brings together the nonzeros of each fiber along one level, a bounded batch at a time.
//
// A fiber lies within the tiles that share the other levels' stripes. Such a group is cut into
// ranges of its leading level. A batch decodes the blocks that touch its range, and sorts their
// nonzeros in cache, so the tensor is never expanded as a whole.
#pragma once

#include <vector>

#include "cpu/kernel_table.hpp"
#include "sparse/bitif.hpp"
#include "sparse/records.hpp"

namespace modeweave::detail {

struct FiberBatch {
  std::vector<std::size_t> blocks;
  // The box of rows that its fibers lie in, with both ends included.
  std::array<Index, kMaxOrder> low{};
  std::array<Index, kMaxOrder> high{};
};

// The level that orders the fibers first.
inline std::size_t leading_level(std::size_t along) { return along == 0 ? 1 : 0; }

// In the order of the result: by tile, and then lexicographically.
std::vector<FiberBatch> plan_fiber_batches(const Bitif& tensor, std::size_t along, int threads);

// Sort keys for one batch. The row along the fiber is the lowest field, or is left out.
class FiberKeys {
 public:
  FiberKeys(const Bitif& tensor, const FiberBatch& batch, std::size_t along, bool with_along)
      : tensor_(tensor), batch_(batch), along_(along) {
    if (with_along) fields_[along] = layout_.add(bits_for(tensor.levels[along].rows()));
    for (std::size_t l = tensor.order(); l-- > 0;) {
      if (l != along)
        fields_[l] = layout_.add(bits_for(std::uint64_t{batch.high[l]} - batch.low[l] + 1));
    }
  }

  [[nodiscard]] const KeyLayout& layout() const { return layout_; }
  [[nodiscard]] KeyField field(std::size_t level) const { return fields_[level]; }

  // Calls take(keys, values, count) on the batch's nonzeros, a block at a time. Each value is first
  // multiplied by the weight of its row along the fiber, if there are weights.
  template <std::size_t Words, class Take>
  void scan(const KernelTable& table, const double* weights, const Take& take) const {
    const std::size_t lead = leading_level(along_);
    const Index low = batch_.low[lead];
    const Index span = batch_.high[lead] - low;
    Batch decoded;
    for (const std::size_t block : batch_.blocks) {
      table.decode(tensor_.block_data(block), tensor_.order(), decoded);
      const std::size_t count = keep_in_range(decoded, lead, low, span);
      for (std::size_t i = 0; weights != nullptr && i < count; ++i) {
        decoded.value[i] *= weights[decoded.index[along_][i]];
      }
      KeyColumns<Words> keys(count);
      for (std::size_t l = 0; l < tensor_.order(); ++l) {
        if (fields_[l].bits != 0) keys.set(fields_[l], decoded.index[l], batch_.low[l]);
      }
      take(keys, decoded.value, count);
    }
  }

 private:
  std::size_t keep_in_range(Batch& decoded, std::size_t lead, Index low, Index span) const;

  const Bitif& tensor_;
  const FiberBatch& batch_;
  std::size_t along_;
  KeyLayout layout_;
  KeyField fields_[kMaxOrder];
};

// One worker's room for sorting, kept from batch to batch.
class FiberSorter {
 public:
  // Valid until the next call.
  template <std::size_t Words>
  std::span<Record<Words>> sorted(const FiberKeys& keys, const KernelTable& table,
                                  const double* weights);

 private:
  std::tuple<Buffer<Record<1>>, Buffer<Record<2>>, Buffer<Record<kMaxKeyWords>>> records_;
};

}  // namespace modeweave::detail
