// With gaps and no prior, a row's equations may be nearly singular. Their exact solution then leaps
// into a poor minimum, and extrapolating the leap ruins a good model. So each update also pays for
// its distance from the last, as in Li, Kindermann and Navasca's regularised ALS. That term moves
// no minimum, and its weight falls as the fit proceeds.
#pragma once

#include "solve/state.hpp"

namespace modeweave::detail {

class Annealing {
 public:
  // A slow descent from here finds better minima, but only a small fit can afford it.
  void heat() { weight_ = 1; }
  // As a multiple of the curvature that the cells give an average row.
  [[nodiscard]] double weight() const { return weight_; }
  [[nodiscard]] bool has_cooled() const { return weight_ < kNegligible; }

  // Follows an iteration. The weight keeps in step with the progress, so it never passes for
  // convergence.
  void judge(double loss) {
    if (const double gain = 1 - loss / std::exchange(last_, loss); gain >= 0)
      weight_ = std::min(kCooling * weight_, kWeightPerGain * gain);
  }

  void serialize(const Archive& archive) {
    archive("weight", weight_);
    archive("last loss", last_);
  }

 private:
  static constexpr double kCooling = 0.95;
  static constexpr double kWeightPerGain = 30;
  static constexpr double kNegligible = 1e-4;

  double weight_ = 0.01;
  double last_ = HUGE_VAL;
};

}  // namespace modeweave::detail
