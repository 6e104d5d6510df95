// Multilinear partial least squares: a regression of responses on each sample's array.
#pragma once

#include "modeweave/family.hpp"

namespace modeweave {

struct NplsOptions {
  /// Of each component's rank-one problem.
  FitOptions fit = {.max_iters = 1000, .tol = 1e-12};
  /// By default, the least of up to 20 whose cross-validated error is close to the lowest.
  std::optional<std::size_t> rank = {};
  /// Of the cross-validation. Zero means none, and needs a rank.
  std::size_t folds = 10;
};

struct Npls {
  /// For each mode but the samples', a matrix with a unit column for each component.
  std::vector<Matrix<double>> loadings;
  /// A row for each component, and a column for each response.
  Matrix<double> coefficients;
  /// Of each cell of a sample, and of each response.
  std::vector<double> x_means;
  std::vector<double> y_means;
};

/// Its fit and history are of the centred responses, after each component.
struct NplsModel : Npls, FitRecord {
  Matrix<double> scores;
  /// Each sample's prediction by the folds that left it out.
  Matrix<double> cross_validated;
  /// The root mean square of those predictions' errors, with 1, 2, ... components.
  std::vector<double> errors_by_rank;
};

/// The samples are x's first mode and y's rows. NaN marks a gap in x.
NplsModel npls(const DenseView<double>& x, MatrixView<double> y, const NplsOptions& options = {},
               const Resources& resources = {});

/// A row of scores for each of x's samples.
Matrix<double> project(const Npls& model, const DenseView<double>& x);
/// A row of responses for each row of scores.
Matrix<double> responses(const Npls& model, const Matrix<double>& scores);

}  // namespace modeweave
