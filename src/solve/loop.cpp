#include "solve/loop.hpp"

#include <chrono>
#include <cmath>

#include "io/checkpoint_file.hpp"

namespace modeweave::detail {

void require_nonzero(ValueScale values) {
  if (values.squared_norm == 0) refuse("the tensor is all zeros: there is nothing to fit");
}

std::optional<StopReason> stop_at_change(std::span<const double> history, double tol) {
  if (history.size() < 2 || !(std::abs(history.back() - history[history.size() - 2]) < tol))
    return std::nullopt;
  return StopReason::converged;
}

std::optional<StopReason> Method::reason_to_stop(std::span<const double> history,
                                                 double tol) const {
  return stop_at_change(history, tol);
}

namespace {

class Loop {
 public:
  Loop(const Plan& plan, const LoopOptions& options, Team& team)
      : plan_(plan), options_(options), team_(team) {}

  Trace run() {
    if (!options_.resume || !resume()) begin(0);
    for (;;) {
      const std::optional<StopReason> stop = reason_to_stop();
      const std::size_t done = history_.size();
      if (stage_.is_narrow != 0 && done != 0 &&
          (stop || done + 1 >= options_.max_iters || method_->needs_float64(history_))) {
        widen();
      } else if (!stop && done < options_.max_iters) {
        iterate();
      } else if (!begin_another_start()) {
        break;
      }
    }
    if (is_unsaved_) save();
    const StopReason reason = reason_to_stop().value_or(StopReason::max_iters);
    return {std::move(history_), reason};
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] std::optional<StopReason> reason_to_stop() const {
    if (history_.size() <= stage_.narrow_iterations) return std::nullopt;
    return method_->reason_to_stop(history_, options_.tol);
  }

  void enter(Stage stage) { method_ = &plan_.method_for(stage_ = stage); }

  void begin(std::uint64_t start) {
    enter({start, plan_.begins_narrow ? 1U : 0U});
    history_.clear();
    method_->start();
  }

  void iterate() {
    for (const std::size_t mode : options_.modes) {
      if (options_.check_interrupt) options_.check_interrupt();
      method_->update(mode);
    }
    history_.push_back(method_->end_iteration(history_));
    is_unsaved_ = !options_.checkpoint.empty();
    if (is_unsaved_ && team_.sum(team_.leads() && Clock::now() >= save_due_ ? 1 : 0) != 0) save();
    if (options_.progress) options_.progress(history_.size(), history_.back());
  }

  void widen() {
    method_->wind_up(history_);
    SavedModel model = method_->save_model();
    SavedState saved;
    method_->hand_over(saved);
    enter({stage_.start, 0, history_.size()});
    method_->restore_model(std::move(model));
    SavedState restored = SavedState::reading(saved.bytes());
    method_->hand_over(restored);
  }

  // If this was the last, goes back to the best.
  bool begin_another_start() {
    method_->wind_up(history_);
    if (has_winner_) return false;
    const double merit = method_->merit(history_);
    const bool is_best = best_.empty() || merit > best_merit_;
    if (stage_.start + 1 < plan_.starts && merit != HUGE_VAL) {
      if (is_best) {
        SavedState state;
        keep_start(state);
        best_ = state.bytes();
        best_merit_ = merit;
      }
      begin(stage_.start + 1);
      return true;
    }
    if (!is_best) {
      SavedState state = SavedState::reading(best_);
      keep_start(state);
    }
    best_.clear();
    has_winner_ = plan_.starts > 1;
    is_unsaved_ |= has_winner_ && !options_.checkpoint.empty();
    return false;
  }

  // Saves or restores the start at hand. Returns false for another release's working state.
  bool keep_start(SavedState& state) {
    const bool restores = state.cursor() != nullptr;
    state.keep_resized(history_);
    if (history_.empty()) refuse("the file is corrupt: it has no history");
    SavedModel model = restores ? SavedModel{} : method_->save_model();
    std::uint64_t layout = kStateLayout;
    state.keep_resized(model.weights);
    state.keep_resized(model.factors);
    state.keep(&layout);
    Stage stage = stage_;
    if (layout == kStateLayout) state.keep(&stage);
    if (restores) {
      enter(stage);
      method_->restore_model(std::move(model));
    }
    if (layout == kStateLayout) method_->keep_state(state);
    return layout == kStateLayout;
  }

  void keep_fit(SavedState& state) {
    state.keep_settings(method_->settings(kCheckpointVersion));
    if (!keep_start(state)) return;
    std::uint64_t has_winner = has_winner_ ? 1 : 0;
    state.keep(&has_winner);
    has_winner_ = has_winner != 0;
    state.keep(&best_merit_);
    state.keep_resized(best_);
  }

  void save() {
    constexpr int kWorkPerSave = 9;  // So saving takes at most a tenth of the time.
    const Clock::time_point started = Clock::now();
    SavedState state;
    keep_fit(state);
    if (team_.leads()) write_checkpoint(options_.checkpoint, state.bytes());
    const Clock::time_point ended = Clock::now();
    save_due_ = ended + kWorkPerSave * (ended - started);
    is_unsaved_ = false;
  }

  // Returns false if there is no such file.
  bool resume() {
    try {
      std::optional<OpenCheckpoint> file = open_checkpoint(options_.checkpoint, team_);
      if (!file) return false;
      enter({});
      has_winner_ = true;  // Unless the working state says otherwise.
      if (file->version == 1) {
        file->state.keep_settings(method_->settings(1));
        file->state.keep_resized(history_);
        if (history_.empty()) refuse("the file is corrupt: it has no history");
        method_->migrate(*file->state.cursor());
      } else {
        keep_fit(file->state);
      }
      method_->reopen(history_);
      return true;
    } catch (const std::invalid_argument& error) {
      refuse("cannot resume from ", options_.checkpoint.string(), ": ", error.what());
    }
  }

  const Plan& plan_;
  const LoopOptions& options_;
  Team& team_;
  Method* method_ = nullptr;
  Stage stage_;
  std::vector<double> history_;
  std::string best_;  // The best of the earlier starts, as keep_start saves it.
  double best_merit_ = 0;
  bool has_winner_ = false;
  Clock::time_point save_due_;
  bool is_unsaved_ = false;
};

}  // namespace

Trace solve(const Plan& plan, const LoopOptions& options, Team& team) {
  if (options.resume && options.checkpoint.empty()) refuse("resume needs a checkpoint file");
  return Loop(plan, options, team).run();
}

}  // namespace modeweave::detail
