// Counts have a few huge cells, which a random start can miss for good. A component on one such
// cell alone gains the square of its error, which may be more than another component's loss.
#pragma once

#include <array>

#include "models/cp/moves/pruning.hpp"
#include "models/cp/solvers/solver.hpp"

namespace modeweave::detail {

struct LargeCell {
  double value;
  std::array<Index, kMaxOrder> coords;
};

// The largest few of all the processes' cells, among those of greater magnitude than `least`.
std::vector<LargeCell> large_cells(const Fit& fit, double least);

// Moves components to those cells that gain more than they lose, and says if it did.
bool move_to_large_cells(CpParameters& model, Pruning pruning, std::vector<LargeCell> cells,
                         bool nonnegative);

}  // namespace modeweave::detail
