#pragma once

#include "core/shape.hpp"

namespace modeweave::detail {

// A Tucker model's orthonormal factors and its core. Y is the tensor times the factors of all modes
// but one. That mode's factor should span Y's leading left singular vectors. Y can be huge, so it
// is only ever multiplied: a step of subspace iteration goes from the core's rows to a factor, and
// from that to the next core. Factors are transposed, and the engine must outlive this.
class Subspaces {
 public:
  virtual ~Subspaces() = default;

  // A Y this small is computed once, and then serves several steps.
  static int steps_for(std::size_t rows, std::size_t width) {
    return rows * width <= 1 << 22 ? 4 : 1;
  }

  // The mode of each of the core's axes, with the last fastest.
  [[nodiscard]] virtual ModeOrder axes() const = 0;
  // It finds their core too.
  virtual void set_factors(std::vector<Matrix<double>> columns) = 0;
  virtual void improve(std::size_t mode) = 0;
  [[nodiscard]] virtual Matrix<double> factor(std::size_t mode) = 0;
  [[nodiscard]] virtual std::vector<double> core() = 0;
  virtual void set_core(std::vector<double> cells) = 0;
};

}  // namespace modeweave::detail
