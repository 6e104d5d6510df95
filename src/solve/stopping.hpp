// The rules that end a descent.
#pragma once

#include <span>

#include "solve/solver.hpp"

namespace modeweave::detail {

// The fit has stopped changing.
struct Plateau {
  double tol = 0;
  // With momentum, one slow iteration may only be a turn, so it takes several.
  std::size_t patience = 1;
  // Then a change counts against the fit if that is small, and against the error if that is. So
  // neither a poor fit nor a large mean hides progress.
  bool is_relative = false;

  static Plateau with_momentum(double tol) { return {tol, 3, true}; }
  [[nodiscard]] bool is_reached(std::span<const double> fits, double resolution) const;
};

// The held-out loss has stopped falling.
class Stall {
 public:
  static constexpr std::size_t kPatience = 8;

  // `fits` ends with the iteration that had this loss.
  void add(double loss, std::span<const double> fits);
  [[nodiscard]] bool is_reached() const;
  [[nodiscard]] double last_gain() const { return last_gain_; }
  void serialize(const Archive& archive);

 private:
  double least_ = HUGE_VAL;
  double last_gain_ = HUGE_VAL;
  double last_ = HUGE_VAL;
  std::size_t idle_ = 0;         // Iterations since it last fell.
  std::size_t overfitting_ = 0;  // Those in a row that raised it, while the fit only crept up.
};

}  // namespace modeweave::detail
