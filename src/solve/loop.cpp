#include "solve/loop.hpp"

#include <chrono>
#include <cmath>

namespace modeweave::detail {

void require_nonzero(ValueScale values) {
  if (values.squared_norm == 0) refuse("the tensor is all zeros: there is nothing to fit");
}

std::optional<StopReason> Method::reason_to_stop(std::span<const double> history,
                                                 double tol) const {
  if (history.size() < 2 || !(std::abs(history.back() - history[history.size() - 2]) < tol))
    return std::nullopt;
  return StopReason::converged;
}

Trace solve(Method& method, const LoopOptions& options, Team& team) {
  using Clock = std::chrono::steady_clock;
  constexpr int kWorkPerSave = 9;  // So saving takes at most a tenth of the time.
  if (options.resume && options.checkpoint.empty()) refuse("resume needs a checkpoint file");
  method.start();
  std::vector<double> history;
  if (options.resume) history = resume(method, options.checkpoint, team);

  Clock::time_point save_due;
  const auto save_if_due = [&](bool is_last) {
    const Clock::time_point started = Clock::now();
    if (team.sum(team.leads() && started >= save_due ? 1 : 0) == 0 && !is_last) return;
    save_checkpoint(method, history, options.checkpoint, team);
    const Clock::time_point ended = Clock::now();
    save_due = ended + kWorkPerSave * (ended - started);
  };
  std::optional<StopReason> stop = method.reason_to_stop(history, options.tol);
  while (!stop && history.size() < options.max_iters) {
    for (const std::size_t mode : options.modes) {
      if (options.check_interrupt) options.check_interrupt();
      method.update(mode);
    }
    history.push_back(method.end_iteration(history));
    stop = method.reason_to_stop(history, options.tol);
    if (!options.checkpoint.empty()) save_if_due(stop || history.size() == options.max_iters);
    if (options.progress) options.progress(history.size(), history.back());
  }
  return {std::move(history), stop.value_or(StopReason::max_iters)};
}

}  // namespace modeweave::detail
