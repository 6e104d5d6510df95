#pragma once

#include <utility>
#include <vector>

#include "modeweave/matrix.hpp"

namespace modeweave::detail {

// Drops components one by one, while the weights of the others make up for them as best they can.
class Pruning {
 public:
  // The weights are for columns of unit norm, and the cosines are between whole components.
  Pruning(std::vector<double> weights, Matrix<double> cosines);

  // The component that is missed least, and the norm of what the model then loses.
  [[nodiscard]] std::pair<std::size_t, double> cheapest() const;
  void drop(std::size_t component);

 private:
  std::vector<double> weights_;
  Matrix<double> inverse_;  // Of the cosines, with zeros for dropped components.
};

}  // namespace modeweave::detail
