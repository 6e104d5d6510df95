// What goes around the fit of a dense array: centring, scaling, cells' weights and the bootstrap.
// NaN marks a gap throughout.
#pragma once

#include "modeweave/cp.hpp"

namespace modeweave {

/// A cell's value is its offset, plus its scale times the prepared value.
struct Preparation {
  Shape shape;
  /// The mode that it is centred across. There is an offset for each cell of the other modes.
  std::optional<std::size_t> center = {};
  std::vector<double> offsets = {};
  /// The mode that it is scaled within. Each of its slices gets a root mean square of 1.
  std::optional<std::size_t> scale = {};
  std::vector<double> scales = {};
};

Preparation preparation_of(const DenseView<double>& x, std::optional<std::size_t> center,
                           std::optional<std::size_t> scale);
/// x may have any dimension in a mode that neither the offsets nor the scales run along.
std::vector<double> prepared(const Preparation& preparation, const DenseView<double>& x);
std::vector<double> restored(const Preparation& preparation, const DenseView<double>& x);
/// Each cell's offset and scale, as two rows. An index outside its mode gets the mean of each.
Matrix<double> levels_at(const Preparation& preparation, MatrixView<std::int64_t> cells);

/// It minimises the sum of each cell's weight times its loss, which is Gaussian or Huber's. x has
/// at most 7 modes. The fit is on that weighted scale, and nothing is held out.
CpModel<double> weighted_cp(const DenseView<double>& x, const double* weights, std::size_t rank,
                            const CpOptions& options = {}, const Resources& resources = {});

struct Bands {
  /// For each mode, on the scale of the model's factor.
  std::vector<Matrix<double>> lower;
  std::vector<Matrix<double>> upper;
  /// The factor match score of each refit with the model, over the modes that were not resampled.
  std::vector<double> scores;
};

/// Refits x's model, from itself, to `count` resamplings of the mode's slices. The bands hold the
/// middle `level` of the loadings. Those of the samples come from projecting them on each refit,
/// with their residuals' signs drawn anew. `options` are the fit's, and `progress` gets the refits.
Bands bootstrap(const DenseView<double>& x, const CpView<double>& model, std::size_t mode,
                std::size_t count, double level, const CpOptions& options = {},
                const Resources& resources = {});

}  // namespace modeweave
