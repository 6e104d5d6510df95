#include "backends/cpu/row_solver.hpp"

#include "core/errors.hpp"
#include "core/simd.hpp"

namespace modeweave::detail {

template <class T>
RowSolver<T>::RowSolver(std::size_t rank, std::size_t slots)
    : solve_{rank, padded_stride<T>(rank), {}}, slots_(slots) {
  const std::size_t stride = solve_.stride;
  // The algorithm keeps about this many more matrices of the same size.
  constexpr std::size_t kOtherMatrices = kMaxOrder + 6;
  require_memory(static_cast<double>((slots + kOtherMatrices) * stride * stride * sizeof(double)),
                 concat("Gram matrices of rank ", rank));
  steps_.assign(2 * rank * stride, 0);
  for (Slot& slot : slots_) {
    slot.scratch.resize(3 * kSolveChunk * stride);
    slot.totals.resize((stride + 1) * stride);
  }
}

template <class T>
void RowSolver<T>::start(const LinearSolve& rule) {
  solve_.steps[1] = nullptr;
  for (std::size_t s = 0; s < rule.steps; ++s) {
    T* const step = &steps_[s * solve_.rank * solve_.stride];
    for (std::size_t i = 0; i < solve_.rank; ++i) {
      std::copy_n(rule.step(s) + i * solve_.rank, solve_.rank, step + i * solve_.stride);
    }
    solve_.steps[s] = step;
  }
  for (Slot& slot : slots_) slot.used = false;
}

template <class T>
void RowSolver<T>::solve(std::size_t number, T* rows, std::size_t count) {
  Slot& slot = slots_[number];
  if (!slot.used) {
    std::ranges::fill(slot.totals, 0.0);
    slot.used = true;
  }
  double* const gram = slot.totals.data();
  kernels_.solve_rows(solve_, rows, count, slot.scratch.data(), gram,
                      gram + solve_.stride * solve_.stride);
}

template <class T>
void RowSolver<T>::solve(std::size_t number, Rows<T> rows, std::span<const Index> listed) {
  Buffer<T>& gathered = slots_[number].gathered;
  gathered.resize(kSolveChunk * rows.stride);
  for (std::size_t first = 0; first < listed.size(); first += kSolveChunk) {
    const auto chunk = listed.subspan(first, std::min(kSolveChunk, listed.size() - first));
    if (chunk.back() - chunk.front() < chunk.size()) {
      solve(number, rows[chunk.front()], chunk.size());
      continue;
    }
    const auto copy = [&](bool back) {
      vectorized([=, packed = gathered.data()] {
        for (std::size_t i = 0; i < chunk.size(); ++i) {
          T* const ends[] = {rows[chunk[i]], packed + i * rows.stride};
          for (std::size_t r = 0; r < rows.stride; r += kCacheLine / sizeof(T))
            std::memcpy(ends[!back] + r, ends[back] + r, kCacheLine);
        }
      });
    };
    copy(false);
    solve(number, gathered.data(), chunk.size());
    copy(true);
  }
}

template <class T>
UpdateSummary RowSolver<T>::summary() const {
  const std::size_t rank = solve_.rank;
  const std::size_t stride = solve_.stride;
  UpdateSummary summary{std::vector<double>(rank), Matrix<double>(rank, rank, 0)};
  for (const Slot& slot : slots_) {
    for (std::size_t i = 0; slot.used && i < rank; ++i) {
      for (std::size_t j = i; j < rank; ++j) summary.gram(i, j) += slot.totals[i * stride + j];
      summary.totals[i] += slot.totals[stride * stride + i];
    }
  }
  for (std::size_t i = 0; i < rank; ++i) {
    for (std::size_t j = 0; j < i; ++j) summary.gram(i, j) = summary.gram(j, i);
  }
  return summary;
}

template class RowSolver<float>;
template class RowSolver<double>;

}  // namespace modeweave::detail
