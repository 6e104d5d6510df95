// Predicts the unknown cells of a sparse tensor of values. It blends members, each of which is a
// mean, effects of labels and of pairs of labels, and CP, on the values or on a transform of them.
#pragma once

#include <span>

#include "modeweave/exclusions.hpp"
#include "modeweave/family.hpp"
#include "modeweave/sparse_tensor.hpp"

namespace modeweave {

enum class ValueTransform { none, square_root, inverse_sinh };

/// Views of a model's arrays.
struct CompletionView {
  /// The least and greatest prediction, the unit of the transforms, and the blend's constant.
  std::span<const double> range;
  /// A row for each member: its ValueTransform, its mean, its weight in the blend, and its rank.
  MatrixView<double> members;
  /// For each mode, a row for each index and a last one for a new label. A row has each member's
  /// effect, and then each member's CP factors.
  std::vector<MatrixView<float>> rows;
  /// For modes 0 and 1, 0 and 2, ..., 1 and 2, ...: the known pairs i * 2^32 + j, which ascend.
  std::vector<std::span<const std::uint64_t>> pairs;
  /// For each of those pairs, each member's effect.
  std::vector<MatrixView<float>> pair_effects;
};

struct CompletionModel : FitRecord {
  std::vector<double> range;
  Matrix<double> members;
  std::vector<Matrix<float>> rows;
  std::vector<std::vector<std::uint64_t>> pairs;
  std::vector<Matrix<float>> pair_effects;
  /// The cross-validated RMSE of the mean, and with the labels' effects, the pairs' and CP in turn.
  std::vector<double> errors;

  [[nodiscard]] CompletionView view() const;
};

/// Its fit is the cross-validated one. It reads the options' seed, max_iters and progress.
CompletionModel complete(const SparseTensor& x, const FitOptions& options = {},
                         const Resources& resources = {});

/// An index outside its mode stands for a new label.
std::vector<double> predict(const CompletionView& model, MatrixView<std::int64_t> cells,
                            const Resources& resources = {});
/// For each query, the `count` indices of the mode whose predictions are greatest.
TopIndices top(const CompletionView& model, const Exclusions& excluded, std::size_t mode,
               MatrixView<std::int64_t> queries, std::size_t count,
               const Resources& resources = {});

}  // namespace modeweave
