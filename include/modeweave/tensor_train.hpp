// A tensor train: a cell's value is the product of one matrix from each mode's core.
#pragma once

#include "modeweave/family.hpp"

namespace modeweave {

inline constexpr std::size_t kMaxTrainOrder = 32;

/// It needs an error, ranks or both.
struct TrainOptions {
  /// The most that |X - M| / |X| may be, unless the ranks forbid it.
  std::optional<double> error = {};
  /// The most for each of the order - 1 ranks between the cores.
  std::vector<std::size_t> ranks = {};
};

struct TensorTrain {
  /// Core k is left rank x shape[k] x right rank, as a matrix with a column for each right rank.
  /// The first left rank and the last right rank are 1.
  std::vector<Matrix<double>> cores;
  /// |X - M| / |X|. After rounding, X is the train that was rounded.
  double error = 0;
};

/// Oseledets's TT-SVD.
TensorTrain tensor_train(const DenseView<double>& x, const TrainOptions& options,
                         const Resources& resources = {});
/// A train of lower ranks, found without the dense array.
TensorTrain rounded(TensorTrain train, const TrainOptions& options);

/// The value at every cell, with the last mode fastest.
std::vector<double> to_dense(const TensorTrain& train);
/// The same at each row of `coords`.
std::vector<double> predict(const TensorTrain& train, MatrixView<std::int64_t> coords);

}  // namespace modeweave
