// The one loop of every model: start or resume, update each mode, judge, save and report.
#pragma once

#include "modeweave/cp.hpp"
#include "solve/checkpoint.hpp"

namespace modeweave::detail {

// Converged, if the last iteration changed the figure by less than `tol`.
std::optional<StopReason> stop_at_change(std::span<const double> history, double tol);

class Method {
 public:
  virtual ~Method() = default;

  virtual void start() = 0;
  virtual void update(std::size_t mode) = 0;
  // Gives the figure for the history, which does not have it yet.
  virtual double end_iteration(std::span<const double> history) = 0;
  [[nodiscard]] virtual std::optional<StopReason> reason_to_stop(std::span<const double> history,
                                                                 double tol) const;
  [[nodiscard]] virtual bool needs_float64(std::span<const double> /*history*/) const {
    return false;
  }
  // Saves or restores what a start keeps, beside the model, as it goes on in float64.
  virtual void hand_over(SavedState& /*state*/) {}
  // Leaves the model that is to be the result.
  virtual void wind_up(std::vector<double>& /*history*/) {}
  // The start of greatest merit wins. After one of infinite merit, no other is tried.
  [[nodiscard]] virtual double merit(std::span<const double> history) const {
    return history.back();
  }

  // What a fit must share with a checkpoint of this format version to resume from it.
  [[nodiscard]] virtual std::vector<Setting> settings(std::uint32_t version) const = 0;
  [[nodiscard]] virtual SavedModel save_model() = 0;
  // Takes the place of start().
  virtual void restore_model(SavedModel saved) = 0;
  // Names all else that the next iteration depends on. Any change to that needs a new kStateLayout.
  virtual void keep_state(SavedState& state) = 0;
  // Takes the place of those two, for what follows the history in a checkpoint of version 1. Only
  // CP had those.
  virtual void migrate(ByteCursor& /*state*/) {}
  // Comes last in resuming. Takes back any last iterations that only wound up a fit with a lower
  // limit.
  virtual void reopen(std::vector<double>& /*history*/) {}
};

// Where a fit is among its starts, each of which may begin in float32 and end in float64.
struct Stage {
  std::uint64_t start = 0;
  std::uint64_t is_narrow = 0;
  std::uint64_t narrow_iterations = 0;  // Once they have ended.
};

struct Plan {
  // A new method, which takes the last one's place.
  std::function<Method&(Stage)> method_for;
  std::size_t starts = 1;
  bool begins_narrow = false;
};

struct LoopOptions {
  ModeOrder modes;  // Those to update, in turn.
  std::size_t max_iters;
  double tol;
  const std::function<void(std::size_t, double)>& progress;
  const std::function<void()>& check_interrupt;
  const Path& checkpoint;
  bool resume;

  // From CpOptions or TuckerOptions.
  template <class Options>
  LoopOptions(ModeOrder updated, const Options& options)
      : modes(std::move(updated)),
        max_iters(options.max_iters),
        tol(options.tol),
        progress(options.progress),
        check_interrupt(options.check_interrupt),
        checkpoint(options.checkpoint),
        resume(options.resume) {}
};

struct Trace {
  std::vector<double> history;
  StopReason stop_reason = StopReason::max_iters;
};

// The plan's last method is left with the winner's model, and is not narrow.
Trace solve(const Plan& plan, const LoopOptions& options, Team& team);

void require_nonzero(ValueScale values);

}  // namespace modeweave::detail
