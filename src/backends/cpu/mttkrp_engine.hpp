#pragma once

#include <functional>
#include <vector>

#include "backends/cpu/kernel_table.hpp"
#include "backends/cpu/schedule.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {

// Holds padded factors, and replaces one at a time with its MTTKRP.
template <class T>
class MttkrpEngine {
 public:
  // Gets rows whose sums are complete, while they are still in cache. Calls with one `slot` come
  // one after another, in an order that does not change from run to run.
  using FinishRows = std::function<void(std::size_t slot, T* rows, std::size_t count)>;

  // For a fit: every mode in turn, on the values times `scale`.
  MttkrpEngine(const Bitif& tensor, std::size_t rank, double scale, int threads);
  // For one MTTKRP of `mode`, with no FinishRows.
  MttkrpEngine(const Bitif& tensor, std::size_t rank, std::size_t mode, int threads);

  void set_factor(std::size_t mode, MatrixView<T> factor);
  // Frees the padded copy, so that the factors are never all held twice.
  [[nodiscard]] Matrix<T> take_factor(std::size_t mode, const T* absent = nullptr);
  void replace_with_mttkrp(std::size_t mode, const FinishRows& finish = {});
  // Leaves the factor as it is. With `ratios`, sums the values over the model's.
  [[nodiscard]] Rows<T> mttkrp_beside(std::size_t mode, bool ratios);

  [[nodiscard]] Rows<T> rows(std::size_t mode) const;
  void rows_changed(std::size_t mode);

  [[nodiscard]] std::size_t slots() const;
  [[nodiscard]] const T* row(std::size_t level, std::size_t row) const {
    return factors_[level] + row * pass_.stride;
  }

 private:
  void choose_run_sums();
  void allocate(bool is_brief);
  void run_pass(const FinishRows& finish);
  void run_task(const Schedule& schedule, std::size_t task, const FinishRows& finish);
  void run_merges(const Schedule& schedule, std::size_t task, const FinishRows& finish);

  const Bitif& tensor_;
  std::size_t rank_;
  int threads_;
  const TypedKernels<T>& kernels_ = kernels_for<T>();
  MttkrpPass<T> pass_{};
  std::vector<Schedule> schedules_;
  std::vector<std::size_t> runs_before_block_ = {0};
  bool run_sums_current_ = false;
  std::shared_ptr<void> cached_;  // In place of the store, for a single product.
  Buffer<T> store_;
  T* factors_[kMaxOrder] = {};
  T* copies_ = nullptr;
  Buffer<T> spare_;
  T* output_ = nullptr;
};

}  // namespace modeweave::detail
