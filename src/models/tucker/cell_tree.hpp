// A tensor's stored cells, sorted so that those with the same first indices share the core's
// product with those rows.
#pragma once

#include "models/tucker/core.hpp"
#include "sparse/cell_list.hpp"

namespace modeweave::detail {

class CellTree {
 public:
  using Factors = std::vector<MatrixView<double>>;  // Their rows are contiguous.

  // `modes` go from the root to the cells.
  CellTree(const Bitif& tensor, ModeOrder modes, int threads);

  // The model's value at each cell. The core goes by mode.
  [[nodiscard]] std::vector<double> evaluate(const Core& core, const Factors& factors) const;
  // The gradient of the sum of those values times `weights`, by one factor or by the core.
  [[nodiscard]] Matrix<double> factor_gradient(const Core& core, const Factors& factors,
                                               std::span<const double> weights,
                                               std::size_t mode) const;
  [[nodiscard]] Core core_gradient(const Core& core, const Factors& factors,
                                   std::span<const double> weights) const;

  CellList cells;

 private:
  class Walk;

  // Calls visit(walk, first node, end node, part) on each thread's part of the root's children.
  template <class Visit>
  void walk_parts(const Core& core, const Factors& factors, const Visit& visit) const;

  // The nodes of one depth. The cells are those of the last.
  struct Nodes {
    std::vector<Index> indices;
    std::vector<std::size_t> first_child;  // And then the number of children.
  };

  ModeOrder modes_;
  std::vector<Nodes> nodes_;
  std::vector<std::size_t> part_starts_;
};

}  // namespace modeweave::detail
