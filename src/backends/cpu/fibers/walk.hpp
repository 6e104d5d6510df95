// Reads a task's batches in turn, and finds each one's fibers. A thread keeps one from task to
// task.
#pragma once

#include <functional>

#include "backends/cpu/fibers/buckets.hpp"

namespace modeweave::detail {

struct Fibers {
  // Where the fibers [first, first + size) lie in the level of the key's `field`.
  void rows(std::size_t field, std::size_t first, std::size_t size, Index* out) const;
  // Encodes them, with these values.
  void append_to(BlockRun& run, const double* sums, DType dtype) const;

  const FiberKey& key;
  const std::uint32_t* const* words;
  std::size_t count;
  // For Payload::product, one sum a fiber. For Payload::cell, these three have one item a nonzero.
  const double* values;
  const Index* summed_rows = nullptr;
  const Index* numbers = nullptr;
  std::size_t nonzeros = 0;
};

class alignas(64) FiberWalk {
 public:
  FiberWalk(const Bitif& tensor, const FiberTasks& plan, const FiberSource& source)
      : tensor_(tensor), plan_(plan), source_(source) {}
  FiberWalk(const FiberWalk&) = delete;
  FiberWalk& operator=(const FiberWalk&) = delete;

  // Each fiber's nonzeros are added, or listed, in an order that does not depend on the payload.
  void run(std::size_t task, const std::function<void(const Fibers&)>& take);

 private:
  void make_room(std::size_t count);
  void load(std::size_t block, std::size_t next_block);
  void add_to_dense_sums(const Columns& from, std::size_t count, std::uint32_t first_key);
  std::size_t group_by_hash(std::uint64_t range);
  void keep_first_keys();
  Fibers dense_sums(std::uint32_t first_key, std::size_t range);
  Fibers dense_numbers(std::uint32_t first_key, std::size_t range);
  Fibers hashed_sums(std::uint64_t range);
  Fibers hashed_numbers(std::uint64_t range);
  [[nodiscard]] Fibers numbered(std::size_t count) const;

  const Bitif& tensor_;
  const FiberTasks& plan_;
  FiberSource source_;
  const FiberKernels& kernels_ = fiber_kernels();
  const FiberKey* key_ = nullptr;
  Arena arena_;
  Buckets buckets_{arena_};
  // The batch so far.
  Columns columns_{};
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  // The grouping's arrays.
  std::span<std::uint32_t> lists_;
  std::span<std::uint32_t> table_;
  HashGroupBy grouping_{};
  std::span<double> dense_;
};

}  // namespace modeweave::detail
