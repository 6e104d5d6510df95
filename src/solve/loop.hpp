// The one loop of every model: start or resume, update each mode, judge, save and report.
#pragma once

#include "modeweave/cp.hpp"
#include "solve/checkpoint.hpp"

namespace modeweave::detail {

class Method {
 public:
  virtual ~Method() = default;

  virtual void start() = 0;
  virtual void update(std::size_t mode) = 0;
  // Gives the figure for the history, which does not have it yet.
  virtual double end_iteration(std::span<const double> history) = 0;
  [[nodiscard]] virtual std::optional<StopReason> reason_to_stop(std::span<const double> history,
                                                                 double tol) const;

  // What a fit must share with a checkpoint of this format version to resume from it.
  [[nodiscard]] virtual std::vector<Setting> settings(std::uint32_t version) const = 0;
  [[nodiscard]] virtual SavedModel save_model() = 0;
  // Follows start().
  virtual void restore_model(SavedModel saved) = 0;
  // Names all else that the next iteration depends on. Any change to that needs a new kStateLayout.
  virtual void keep_state(SavedState& state) = 0;
  // Comes last in resuming. Takes back any last iterations that only wound up a fit with
  // a lower limit.
  virtual void reopen(std::vector<double>& /*history*/) {}
  // Takes the place of those two, for what follows the history in a checkpoint of version 1. Only
  // CP had those.
  virtual void migrate(ByteCursor& /*state*/) {}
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

Trace solve(Method& method, const LoopOptions& options, Team& team);

void require_nonzero(ValueScale values);

}  // namespace modeweave::detail
