// Counts have a few huge cells, which a random start can miss for good. A component on one such
// cell alone gains the square of its error, which may be more than another component's loss.
#pragma once

#include <array>

#include "models/cp/fit.hpp"

namespace modeweave::detail {

struct LargeCell {
  double value;
  std::array<Index, kMaxOrder> coords;
};

// The largest few of all the processes' cells, among those of greater magnitude than `least`.
std::vector<LargeCell> large_cells(const Fit& fit, double least);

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

// Moves components to those cells that gain more than they lose, and says if it did.
bool move_to_large_cells(SavedModel& model, Pruning pruning, std::vector<LargeCell> cells);

}  // namespace modeweave::detail
