// The threads and the memory that one tubal call works with.
#pragma once

#include <memory>
#include <vector>

#include "core/threads.hpp"
#include "kernels/tubal_backend.hpp"

namespace modeweave::detail {

// Keeps freed buffers for reuse while it lives, as touching new pages costs as much as a transform.
class Workshop {
 public:
  explicit Workshop(int threads);

  [[nodiscard]] int threads() const { return threads_; }
  [[nodiscard]] std::shared_ptr<void> buffer(std::size_t bytes) const;
  [[nodiscard]] Tensor tensor(Scalar scalar, const Extents& shape) const;
  [[nodiscard]] Slices slices(const SliceLayout& layout, std::size_t rows, std::size_t cols) const;

  // Runs body(begin, end, scratch) over [0, count), where each item takes about `cost` simple
  // operations. Ranges begin at multiples of `unit`, and each thread has its own scratch items.
  template <class T, class Body>
  void spread(std::size_t count, std::size_t unit, double cost, std::size_t scratch_items,
              const Body& body) const {
    const std::size_t grain = grain_for(count, unit, cost);
    std::vector<Buffer<T>> scratch(static_cast<std::size_t>(threads_));
    parallel_for(ceil_div(count, grain), threads_, [&](std::size_t task, std::size_t worker) {
      scratch[worker].resize(scratch_items);
      body(task * grain, std::min(count, (task + 1) * grain), scratch[worker].data());
    });
  }

 private:
  struct Shelf;

  [[nodiscard]] std::size_t grain_for(std::size_t count, std::size_t unit, double cost) const;

  int threads_;
  std::shared_ptr<Shelf> shelf_;
};

}  // namespace modeweave::detail
