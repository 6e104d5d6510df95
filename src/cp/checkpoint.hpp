// Saves a method's working state as it is, so that a resumed fit repeats the same arithmetic.
#pragma once

#include <chrono>

#include "core/errors.hpp"
#include "cp/fit.hpp"
#include "io/files.hpp"
#include "kernels/cp_workspace.hpp"

namespace modeweave::detail {

// One list of keep() calls either saves or restores.
class SavedState {
 public:
  SavedState() = default;
  explicit SavedState(SharedBytes saved) : cursor_(ByteCursor(std::move(saved))) {}

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] bool has_restored_all() const { return cursor_ && cursor_->remaining() == 0; }

  template <class T>
  void keep(T* items, std::size_t count = 1) {
    if (!cursor_) {
      bytes_ += bytes_of(items, count);
    } else if (count != 0) {
      std::memcpy(items, cursor_->take(count, sizeof(T)).data.get(), count * sizeof(T));
    }
  }
  void keep_resized(std::vector<double>& items) {
    std::uint64_t count = items.size();
    keep(&count);
    if (cursor_) {
      items = cursor_->next<double>(count);
    } else {
      keep(items.data(), count);
    }
  }
  template <class T>
  void keep_factor(CpWorkspace<T>& workspace, std::size_t mode, std::size_t rank) {
    Matrix<T> factor =
        cursor_ ? Matrix<T>(workspace.shape()[mode], rank) : workspace.take_factor(mode);
    keep(factor.data(), factor.rows() * rank);
    workspace.set_factor(mode, factor.view());
  }

 private:
  std::string bytes_;
  std::optional<ByteCursor> cursor_;
};

// What a checkpoint must match, besides the options.
struct Problem {
  const Shape& shape;
  ValueScale values;
  std::size_t float_bytes;
};

class Checkpoints {
 public:
  using KeepState = std::function<void(SavedState&)>;

  Checkpoints(const Problem& problem, const Fit& fit, KeepState keep_state)
      : problem_(problem), fit_(fit), keep_state_(std::move(keep_state)) {}

  // These do nothing unless the options ask.
  void resume();
  void save_if_due(bool is_last);

 private:
  using Clock = std::chrono::steady_clock;

  void keep_all(SavedState& state, std::uint32_t version);

  const Problem& problem_;
  const Fit& fit_;
  KeepState keep_state_;
  Clock::time_point due_;
};

}  // namespace modeweave::detail
