#include "backends/cpu/mttkrp_engine.hpp"

#include "core/buffer_cache.hpp"
#include "core/errors.hpp"
#include "core/flush_subnormals.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {

template <class T>
MttkrpEngine<T>::MttkrpEngine(const Bitif& tensor, std::size_t rank, double scale, int threads)
    : tensor_(tensor), rank_(rank), threads_(threads), schedules_(tensor.order()) {
  pass_.scale = scale;
  parallel_for(tensor.order(), threads, [&](std::size_t level, std::size_t /*worker*/) {
    schedules_[level] = make_schedule(tensor, level, solve_work(rank), threads);
  });
  choose_run_sums();
  allocate(false);
}

template <class T>
MttkrpEngine<T>::MttkrpEngine(const Bitif& tensor, std::size_t rank, std::size_t mode, int threads)
    : tensor_(tensor), rank_(rank), threads_(threads), schedules_(tensor.order()) {
  pass_.scale = 1;
  const std::size_t level = tensor.level_of(mode);
  schedules_[level] = make_schedule(tensor, level, 0.5, threads);
  allocate(true);
}

// Keeping the sums of runs over k levels saves k - 1 passes over the nonzeros, and costs a row a
// run. Both are counted in rows read.
template <class T>
void MttkrpEngine<T>::choose_run_sums() {
  const std::size_t order = tensor_.order();
  Matrix<std::size_t> runs_before(order, tensor_.blocks() + 1, 0);
  for (std::size_t b = 0; b < tensor_.blocks(); ++b) {
    const BlockReader block = tensor_.block(b);
    Runs runs;
    for (std::size_t levels = 1; levels < order; ++levels) {
      runs.split_by(block, levels - 1);
      runs_before(levels, b + 1) = runs_before(levels, b) + runs.count;
    }
  }
  constexpr double kSumTraffic = 4;
  const auto nnz = static_cast<double>(tensor_.nnz);
  // A mapped tensor may be far larger than memory.
  const double byte_budget =
      tensor_.stream.mapped ? 64e6 : std::max(64e6, static_cast<double>(tensor_.stream.size));
  double best_saving = 0;
  for (std::size_t levels = 2; levels < order; ++levels) {
    const auto runs = static_cast<double>(runs_before(levels, tensor_.blocks()));
    const auto shared = static_cast<double>(levels);
    const double saving = (shared - 1) * nnz * (static_cast<double>(order) - shared + 0.5) -
                          shared * runs * kSumTraffic;
    if (saving > best_saving && runs * static_cast<double>(rank_ * sizeof(T)) <= byte_budget) {
      best_saving = saving;
      pass_.run_levels = levels;
      runs_before_block_.assign(&runs_before(levels, 0),
                                &runs_before(levels, 0) + runs_before.cols());
    }
  }
}

template <class T>
void MttkrpEngine<T>::allocate(bool is_brief) {
  const std::size_t stride = padded_stride<T>(rank_);
  std::size_t copy_rows = 0;
  for (const Schedule& schedule : schedules_) copy_rows = std::max(copy_rows, schedule.copy_rows);
  std::size_t rows = copy_rows + runs_before_block_.back();
  double user_rows = 0;
  for (const Level& level : tensor_.levels) {
    rows += level.rows();
    user_rows += level.dimension;
  }
  require_memory(
      (static_cast<double>(rows * stride) + user_rows * static_cast<double>(rank_)) * sizeof(T),
      concat("factors of rank ", rank_, " for a mode of dimension ",
             std::ranges::max(tensor_.shape)));
  if (is_brief) {
    cached_ = cached_buffer(row_store_bytes(rows * stride * sizeof(T)));
  } else {
    store_ = make_row_store<T>(rows * stride);
  }
  T* next = is_brief ? static_cast<T*>(cached_.get()) : store_.data();
  for (std::size_t l = 0; l < tensor_.order(); ++l) {
    pass_.factors[l] = factors_[l] = next;
    next += tensor_.levels[l].rows() * stride;
  }
  copies_ = next;
  pass_.sums = next + copy_rows * stride;
  pass_.runs_before_block = runs_before_block_.data();
  pass_.stream = tensor_.stream.data.get();
  pass_.offsets = tensor_.offsets.data();
  pass_.order = tensor_.order();
  pass_.stride = stride;
}

template <class T>
void MttkrpEngine<T>::set_factor(std::size_t mode, MatrixView<T> factor) {
  const std::size_t level = tensor_.level_of(mode);
  pad_rows(factor, tensor_.levels[level], factors_[level], threads_);
  run_sums_current_ = false;
}

template <class T>
Matrix<T> MttkrpEngine<T>::take_factor(std::size_t mode, const T* absent) {
  const std::size_t level = tensor_.level_of(mode);
  Matrix<T> factor = unpad_rows(factors_[level], rank_, tensor_.levels[level], threads_, absent);
  if (!cached_)
    discard_pages(factors_[level], tensor_.levels[level].rows() * pass_.stride * sizeof(T));
  return factor;
}

template <class T>
std::size_t MttkrpEngine<T>::slots() const {
  std::size_t slots = 0;
  for (const Schedule& s : schedules_)
    slots = std::max({slots, s.tasks.size(), s.merge_tasks.size()});
  return slots;
}

template <class T>
Rows<T> MttkrpEngine<T>::rows(std::size_t mode) const {
  const std::size_t level = tensor_.level_of(mode);
  return {factors_[level], tensor_.levels[level].rows(), pass_.stride};
}

template <class T>
void MttkrpEngine<T>::rows_changed(std::size_t mode) {
  run_sums_current_ &= tensor_.level_of(mode) < pass_.run_levels;
}

template <class T>
void MttkrpEngine<T>::replace_with_mttkrp(std::size_t mode, const FinishRows& finish) {
  pass_.target = tensor_.level_of(mode);
  pass_.ratios = false;
  output_ = factors_[pass_.target];
  run_pass(finish);
}

template <class T>
Rows<T> MttkrpEngine<T>::mttkrp_beside(std::size_t mode, bool ratios) {
  pass_.target = tensor_.level_of(mode);
  pass_.ratios = ratios;
  const std::size_t count = tensor_.levels[pass_.target].rows();
  if (spare_.size() < count * pass_.stride) {
    release(spare_);
    spare_ = make_row_store<T>(count * pass_.stride);
  }
  output_ = spare_.data();
  run_pass([](auto...) {});  // With any FinishRows, the pass flushes subnormals.
  return {output_, count, pass_.stride};
}

template <class T>
void MttkrpEngine<T>::run_pass(const FinishRows& finish) {
  const bool shares_runs = pass_.target < pass_.run_levels && !pass_.ratios;
  pass_.run_sums = !shares_runs        ? RunSums::none
                   : run_sums_current_ ? RunSums::reuse
                                       : RunSums::fill;
  run_sums_current_ = shares_runs;
  const Schedule& schedule = schedules_[pass_.target];
  // On a busy machine, waiting for other threads takes far longer than a small pass does.
  constexpr std::size_t kSmallPass = 1 << 17;
  const std::size_t work = tensor_.nnz + tensor_.levels[pass_.target].rows() * rank_ / 4;
  const int threads = work * pass_.stride < kSmallPass ? 1 : threads_;
  parallel_for(schedule.tasks.size(), threads,
               [&](auto task, auto) { run_task(schedule, task, finish); });
  parallel_for(schedule.merge_tasks.size(), threads,
               [&](auto task, auto) { run_merges(schedule, task, finish); });
}

template <class T>
void MttkrpEngine<T>::run_task(const Schedule& schedule, std::size_t task,
                               const FinishRows& finish) {
  const FlushSubnormals flush(finish != nullptr);
  const Level& level = tensor_.levels[pass_.target];
  const std::size_t stride = pass_.stride;
  for (const Schedule::Piece& piece : schedule.tasks[task].pieces) {
    const Index first_row = level.stripe_starts[piece.stripe];
    const Index rows = level.stripe_rows(piece.stripe);
    const bool in_place = piece.copy == Schedule::kInPlace;
    T* const out = in_place ? output_ + first_row * stride : copies_ + piece.copy * stride;
    std::fill_n(out, rows * stride, T{0});
    kernels_.accumulate(pass_, schedule.blocks.data() + piece.begin, piece.end - piece.begin,
                        in_place ? output_ : out, in_place ? 0 : first_row);
    if (piece.finishes && finish) finish(task, out, rows);
  }
}

template <class T>
void MttkrpEngine<T>::run_merges(const Schedule& schedule, std::size_t task,
                                 const FinishRows& finish) {
  const FlushSubnormals flush(finish != nullptr);
  const std::size_t stride = pass_.stride;
  for (const Schedule::Merge& merge : schedule.merge_tasks[task].merges) {
    for (std::size_t first = 0; first < merge.rows; first += kSolveChunk) {
      const std::size_t rows = std::min(kSolveChunk, merge.rows - first);
      T* const out = output_ + (merge.first_row + first) * stride;
      for (std::size_t c = 0; c < merge.copies; ++c) {
        const T* copy = copies_ + (merge.first_copy + c * merge.copy_step + first) * stride;
        for (std::size_t i = 0; i < rows * stride; ++i) out[i] += copy[i];
      }
      if (finish) finish(task, out, rows);
    }
  }
}

template class MttkrpEngine<float>;
template class MttkrpEngine<double>;

}  // namespace modeweave::detail
