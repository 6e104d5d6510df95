// A block is decoded once, for the first batch that it reaches into. Its nonzeros of later batches
// wait here, in a bucket for each batch.
#pragma once

#include <algorithm>

#include "backends/cpu/fibers/tasks.hpp"
#include "core/buffer_cache.hpp"

namespace modeweave::detail {

class Buckets {
 public:
  explicit Buckets(Arena& arena) : arena_(arena) {}

  // Nonzeros of other tasks' batches are dropped.
  void open(const FiberGroup& group, const FiberTask& task, const Columns& like);

  // Deals out the nonzeros [begin, end). Those at the front that are of `batch` stay, and it
  // returns where they end.
  std::size_t deal(const Columns& from, std::size_t begin, std::size_t end, std::size_t batch);

  // Empties a bucket, through take(columns, count), at most kBlockCapacity nonzeros at a time.
  template <class Take>
  void drain(std::size_t batch, const Take& take) {
    Bucket& bucket = buckets_[batch - first_batch_];
    for (std::byte* const chunk : bucket.chunks) {
      take(columns_in(chunk), chunk == bucket.last ? bucket.filled : kChunk);
      spare_.push_back(chunk);
    }
    bucket.chunks.clear();
    bucket.filled = kChunk;
  }

 private:
  static constexpr std::size_t kChunk = 256;

  struct Bucket {
    std::byte* last = nullptr;
    std::size_t filled = kChunk;
    std::vector<std::byte*> chunks;
  };

  [[nodiscard]] Columns columns_in(std::byte* chunk) const;
  Bucket& pile_of(std::size_t batch) {
    return buckets_[std::min(batch - first_batch_, buckets_.size() - 1)];
  }
  void extend(Bucket& bucket);
  void add_stretch(const Columns& from, std::size_t begin, std::size_t end, Bucket& bucket);
  template <std::size_t Width>
  void add_singly(Columns from, std::size_t begin, std::size_t end);

  const FiberGroup* group_ = nullptr;
  std::size_t first_batch_ = 0;
  std::size_t width_ = 0;
  std::size_t widest_ = 0;  // That the spare chunks have room for.
  bool has_values_ = false;
  std::vector<Bucket> buckets_;  // The last is for what is dropped.
  std::vector<std::byte*> spare_;
  Arena& arena_;
};

inline void copy_columns(const Columns& from, std::size_t begin, std::size_t count,
                         const Columns& to, std::size_t at) {
  for (std::size_t w = 0; w < from.width; ++w)
    std::copy_n(from.words[w] + begin, count, to.words[w] + at);
  if (from.values != nullptr) std::copy_n(from.values + begin, count, to.values + at);
}

}  // namespace modeweave::detail
