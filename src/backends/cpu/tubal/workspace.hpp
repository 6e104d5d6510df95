// The threads and the memory that one tubal call works with.
#pragma once

#include <memory>
#include <vector>

#include "core/buffer_cache.hpp"
#include "core/threads.hpp"
#include "engine/tubal_backend.hpp"

namespace modeweave::detail {

class TubalWorkspace {
 public:
  explicit TubalWorkspace(int threads);

  [[nodiscard]] int threads() const { return threads_; }

  [[nodiscard]] Tensor tensor(Scalar scalar, const Extents& shape) const;
  [[nodiscard]] Slices slices(const SliceLayout& layout, std::size_t rows, std::size_t cols) const;

  // Runs body(begin, end, scratch) over [0, count), where each item takes about `cost` simple
  // operations. Ranges begin at multiples of `unit`, and each thread has its own scratch items.
  template <class T, class Body>
  void spread(std::size_t count, std::size_t unit, double cost, std::size_t scratch_items,
              const Body& body) const {
    const std::size_t grain = grain_for(count, unit, cost);
    std::vector<std::shared_ptr<void>> scratch(static_cast<std::size_t>(threads_));
    parallel_for(ceil_div(count, grain), threads_, [&](std::size_t task, std::size_t worker) {
      if (scratch_items != 0 && !scratch[worker])
        scratch[worker] = cached_buffer(scratch_items * sizeof(T));
      body(task * grain, std::min(count, (task + 1) * grain),
           static_cast<T*>(scratch[worker].get()));
    });
  }

 private:
  [[nodiscard]] std::size_t grain_for(std::size_t count, std::size_t unit, double cost) const;

  int threads_;
  KeepBuffers keep_;
};

}  // namespace modeweave::detail
