// How far to extrapolate. The step grows while the objective improves. When that worsens, the next
// iteration is a plain one, and the step shrinks. This follows Ang, Cohen and Gillis.
#pragma once

#include "solve/state.hpp"

namespace modeweave::detail {

class Momentum {
 public:
  explicit Momentum(double first = 0.7, double most = 1) : first_(first), most_(most) {}

  [[nodiscard]] double step() const { return pauses_ ? 0 : step_; }
  void restart() { *this = Momentum(first_, most_); }

  // Follows an iteration.
  void judge(double objective) {
    const bool worsened = objective > std::exchange(last_, objective) && !pauses_;
    if (!pauses_) step_ = worsened ? step_ / kShrinkage : std::min(step_ * kGrowth, most_);
    pauses_ = worsened;
  }

  void serialize(const Archive& archive) {
    archive("step", step_);
    archive("last objective", last_);
    archive("pauses", pauses_);
  }

 private:
  static constexpr double kGrowth = 1.05;
  static constexpr double kShrinkage = 1.5;

  double first_;
  double most_;
  double step_ = first_;
  double last_ = HUGE_VAL;
  bool pauses_ = false;
};

}  // namespace modeweave::detail
