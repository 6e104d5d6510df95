// CP models of several tensors and matrices, which share the factor of one mode.
#pragma once

#include "modeweave/family.hpp"
#include "modeweave/sparse_tensor.hpp"

namespace modeweave {

struct CoupledBlock {
  /// The known cells. Every block has the same dimension in its shared mode.
  SparseTensor cells;
  std::size_t shared_mode = 0;
};

struct BlockModel {
  /// The block's own size for each component. It is near zero for one that the block lacks.
  std::vector<double> weights;
  /// Their columns have unit norm. The shared mode's is the model's `scores`, but a subject with no
  /// cell in this block has the row that the other blocks predict for it.
  std::vector<Matrix<double>> factors;
  /// Each component's sum of squares on the known cells, over the data's.
  std::vector<double> shares;
  double fit = 0;
  /// A standard deviation.
  double noise = 0;
};

struct CoupledModel : FitRecord {
  Matrix<double> scores;
  std::vector<BlockModel> blocks;
};

/// The components come in the order of their summed shares.
CoupledModel coupled(const std::vector<CoupledBlock>& blocks, std::size_t rank,
                     const FitOptions& options = {}, const Resources& resources = {});

}  // namespace modeweave
