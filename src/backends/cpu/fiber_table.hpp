#pragma once

#include <tuple>

#include "backends/cpu/fiber_batches.hpp"
#include "backends/cpu/kernel_table.hpp"
#include "sparse/records.hpp"

namespace modeweave::detail {

// Numbers a batch's fibers as they first appear, by hashing, which is several times faster than
// sorting its nonzeros. A worker keeps one table from batch to batch.
class alignas(64) FiberTable {
 public:
  FiberTable(const Bitif& tensor, std::size_t along)
      : tensor_(tensor), along_(along), lead_(tensor, along) {}

  // Calls take(nonzeros, fibers) on the batch's nonzeros, a block at a time, where fibers[i] is the
  // number of nonzero i's fiber.
  template <class Take>
  void scan(const FiberBatch& batch, const Take& take) {
    batch_ = &batch;
    layout_ = {};
    for (std::size_t l = tensor_.order(); l-- > 0;) {
      if (l != along_)
        fields_[l] = layout_.add(bits_for(std::uint64_t{batch.high[l]} - batch.low[l] + 1));
    }
    size_ = 0;
    table_.clear();
    Batch nonzeros;
    alignas(64) Index fibers[kBlockCapacity];
    for (const std::size_t block : batch.blocks) {
      kernels_.decode(tensor_.block_data(block), tensor_.order(), nonzeros);
      keep_batch_range(nonzeros);
      with_key_words(layout_.words(),
                     [&]<std::size_t Words>() { number<Words>(nonzeros, fibers); });
      take(nonzeros, fibers);
    }
  }

  // The fibers seen so far in this batch.
  [[nodiscard]] std::size_t size() const { return size_; }
  // Where the fibers [first, first + count) lie in one of the other levels.
  void rows(std::size_t level, std::size_t first, std::size_t count, Index* out) const;

 private:
  void keep_batch_range(Batch& nonzeros) const;
  template <std::size_t Words>
  void make_room(std::size_t more);
  template <std::size_t Words>
  void number(const Batch& nonzeros, Index* fibers);

  const Bitif& tensor_;
  std::size_t along_;
  Lead lead_;
  const KernelTable& kernels_ = kernels();
  const FiberBatch* batch_ = nullptr;
  KeyLayout layout_;
  KeyField fields_[kMaxOrder];
  std::size_t size_ = 0;
  Buffer<Index> table_;  // Fiber numbers, by hash, with linear probing.
  std::tuple<Buffer<Key<1>>, Buffer<Key<2>>, Buffer<Key<kMaxKeyWords>>> keys_;  // By fiber.
};

}  // namespace modeweave::detail
