// Sums over factors' columns.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <vector>

#include "modeweave/cp_model.hpp"
#include "modeweave/matrix.hpp"

namespace modeweave::detail {

// The fraction of a column that is spread over all its rows, where a zero could never grow.
inline constexpr double kEvenFraction = 1e-4;

template <class T>
Matrix<double> gram_of(MatrixView<T> factor, int threads);

template <class T>
std::vector<Matrix<double>> grams_of(const std::vector<Matrix<T>>& factors, int threads) {
  std::vector<Matrix<double>> grams;
  for (const Matrix<T>& factor : factors) grams.push_back(gram_of(factor.view(), threads));
  return grams;
}

std::vector<double> norms_from(const Matrix<double>& gram);

// A Gram matrix, as column norms and the cosines between columns.
struct Columns {
  std::vector<double> norms;
  Matrix<double> cosines;

  Columns() = default;
  explicit Columns(Matrix<double> gram);
};

// The Gram matrix of the Khatri-Rao product of all modes but `skipped`.
Matrix<double> gram_without(const std::vector<Matrix<double>>& grams, std::size_t skipped);

template <class T>
std::vector<double> column_sums(MatrixView<T> factor) {
  std::vector<double> sums(factor.cols);
  for (std::size_t row = 0; row < factor.rows; ++row) {
    for (std::size_t r = 0; r < factor.cols; ++r) sums[r] += factor(row, r);
  }
  return sums;
}

inline std::vector<double> column_norms(MatrixView<double> factor) {
  std::vector<double> norms(factor.cols);
  for (std::size_t row = 0; row < factor.rows; ++row) {
    for (std::size_t r = 0; r < factor.cols; ++r) norms[r] += factor(row, r) * factor(row, r);
  }
  for (double& norm : norms) norm = std::sqrt(norm);
  return norms;
}

// Each component's sum over all cells.
inline std::vector<double> component_totals(const CpView<double>& model) {
  std::vector<double> totals(model.weights.begin(), model.weights.end());
  for (const MatrixView<double>& factor : model.factors)
    std::ranges::transform(totals, column_sums(factor), totals.begin(), std::multiplies{});
  return totals;
}

template <class T>
void scale_columns(T* rows, std::size_t count, std::size_t stride, std::span<const double> scales) {
  for (T* row = rows; row != rows + count * stride; row += stride) {
    for (std::size_t r = 0; r < scales.size(); ++r) row[r] = static_cast<T>(row[r] * scales[r]);
  }
}

// matrix(i, j) *= rows[i] * cols[j]
void scale_sides(Matrix<double>& matrix, std::span<const double> rows,
                 std::span<const double> cols);

double sum_of(const Matrix<double>& matrix);

}  // namespace modeweave::detail
