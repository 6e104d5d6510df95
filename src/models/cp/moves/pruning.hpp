#pragma once

#include <utility>
#include <vector>

#include "core/shape.hpp"
#include "models/cp/columns.hpp"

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

struct Cut {
  double loss = 0;
  std::size_t mode;
  ModeOrder components = {};
};

// The components that an update of this mode can best make up for, and the squares that are lost.
// Each is eliminated from the mode's normal equations in turn, as in optimal brain surgery.
Cut cheapest_cut(const std::vector<Columns>& modes, std::size_t mode, const ModeOrder& alive,
                 std::size_t count);

}  // namespace modeweave::detail
