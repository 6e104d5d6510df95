// The one loop of every method: update each mode, judge, report and save.
#pragma once

#include <optional>

#include "cp/checkpoint.hpp"

namespace modeweave::detail {

class Method {
 public:
  virtual ~Method() = default;

  virtual void update(std::size_t mode) = 0;
  // Gives the figure for the history, which does not have it yet.
  virtual double end_iteration(std::span<const double> history) = 0;
  [[nodiscard]] virtual std::optional<StopReason> reason_to_stop(std::span<const double> history,
                                                                 double tol) const;
  // Names all that the next iteration depends on.
  virtual void keep_state(SavedState& state) = 0;
  // Follows resuming. Takes back any last iterations that only wound up a fit with a lower limit.
  virtual void reopen(std::vector<double>& /*history*/) {}
};

bool has_settled(std::span<const double> history, double tol);
void require_nonzero(ValueScale values);

Course iterate(Method& method, const Problem& problem, const Fit& fit);

}  // namespace modeweave::detail
