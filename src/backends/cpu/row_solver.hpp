#pragma once

#include <vector>

#include "backends/cpu/kernel_table.hpp"
#include "engine/engine.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {

// Applies a LinearSolve to padded rows from many threads. Each slot keeps its own totals, and they
// are added up in slot order, so the summary does not depend on timing.
template <class T>
class RowSolver {
 public:
  RowSolver(std::size_t rank, std::size_t slots);

  void start(const LinearSolve& rule);
  void solve(std::size_t slot, T* rows, std::size_t count);
  // The listed rows, which ascend.
  void solve(std::size_t slot, Rows<T> rows, std::span<const Index> listed);
  [[nodiscard]] UpdateSummary summary() const;

 private:
  struct Slot {
    Buffer<T> scratch;
    Buffer<T> gathered;
    Buffer<double> totals;  // The Gram matrix's rows, and then the dots.
    bool used = false;
  };

  const TypedKernels<T>& kernels_ = kernels_for<T>();
  RowSolve<T> solve_;
  Buffer<T> steps_;
  std::vector<Slot> slots_;
};

}  // namespace modeweave::detail
