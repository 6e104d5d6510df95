// How far to extrapolate. The step grows while the objective improves. When that worsens, the next
// iteration is a plain one, and the step shrinks. This follows Ang, Cohen and Gillis.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace modeweave::detail {

class Momentum {
 public:
  explicit Momentum(double first = 0.7, double most = 1) : step_(first), most_(most) {}

  [[nodiscard]] double step() const { return rests_ != 0 ? 0 : step_; }

  // Takes the figure to maximise, after an iteration.
  void judge(double figure) {
    const bool worsened = figure < last_ && rests_ == 0;
    last_ = figure;
    if (worsened) {
      step_ /= kShrinkage;
    } else if (rests_ == 0) {
      step_ = std::min(step_ * kGrowth, most_);
    }
    rests_ = worsened ? 1 : 0;
  }

 private:
  static constexpr double kGrowth = 1.05;
  static constexpr double kShrinkage = 1.5;

  double step_;
  double most_;
  double last_ = -HUGE_VAL;
  std::uint64_t rests_ = 0;
};

}  // namespace modeweave::detail
