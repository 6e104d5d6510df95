// What the low-rank fills do to singular values, under a threshold that falls step by step.
#pragma once

#include <algorithm>
#include <cmath>

namespace modeweave::detail {

// What a singular value s above the threshold t loses. Unlike under the nuclear norm, the large
// ones keep their size: `weighted` takes t^2 / s, and `truncated` takes t from all but the top
// fifth.
enum class Shrinkage { weighted, truncated };

// The fraction that is kept of the singular value in this place. Both it and `cut` are squared.
inline double kept_fraction(Shrinkage shrinkage, double value, double cut, std::size_t place,
                            std::size_t count) {
  const double ratio = cut / std::max(value, cut);
  if (shrinkage == Shrinkage::weighted) return 1 - ratio;
  return 5 * place < count && ratio < 1 ? 1 : 1 - std::sqrt(ratio);
}

// As fractions of the largest singular value.
struct Thresholds {
  double first = 0.3;
  int steps = 50;

  [[nodiscard]] double decay() const {
    constexpr double kLast = 3e-4;
    return std::pow(kLast / first, 1.0 / (steps - 1));
  }
  [[nodiscard]] double at(int step) const { return first * std::pow(decay(), step); }
};

}  // namespace modeweave::detail
