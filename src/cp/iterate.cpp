#include "cp/iterate.hpp"

#include <cmath>

namespace modeweave::detail {

bool has_settled(std::span<const double> history, double tol) {
  return history.size() > 1 && std::abs(history.back() - history[history.size() - 2]) < tol;
}

void require_nonzero(ValueScale values) {
  if (values.squared_norm == 0) refuse("the tensor is all zeros: there is nothing to fit");
}

std::optional<StopReason> Method::reason_to_stop(std::span<const double> history,
                                                 double tol) const {
  return has_settled(history, tol) ? std::optional(StopReason::converged) : std::nullopt;
}

Course iterate(Method& method, const Problem& problem, const Fit& fit) {
  const CpOptions& options = fit.options;
  const ModeOrder modes = fit.free_modes(problem.shape);
  std::vector<double> history;
  Checkpoints checkpoints(problem, fit, [&](SavedState& state) {
    state.keep_resized(history);
    method.keep_state(state);
  });
  checkpoints.resume();
  method.reopen(history);

  std::optional<StopReason> stop = method.reason_to_stop(history, options.tol);
  while (!stop && history.size() < options.max_iters) {
    for (const std::size_t mode : modes) {
      if (options.check_interrupt) options.check_interrupt();
      method.update(mode);
    }
    history.push_back(method.end_iteration(history));
    stop = method.reason_to_stop(history, options.tol);
    checkpoints.save_if_due(stop || history.size() == options.max_iters);
    if (options.progress) options.progress(history.size(), history.back());
  }
  return {std::move(history), stop.value_or(StopReason::max_iters)};
}

}  // namespace modeweave::detail
