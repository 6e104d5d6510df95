// PARAFAC2: slice k is profiles[k] diag(weights * scores[k]) loadings'. Each slice has its own rows
// and profiles, but the profiles' cross products are the same in all of them.
#pragma once

#include <array>
#include <span>

#include "modeweave/analysis.hpp"
#include "modeweave/family.hpp"

namespace modeweave {

/// A matrix in the caller's memory, in which NaN marks a gap. It is dense and row-major, or else
/// in compressed sparse rows, with no cell listed twice.
struct Slice {
  std::size_t rows = 0;
  std::size_t cols = 0;
  std::span<const double> values;
  /// Both are empty if it is dense.
  std::span<const std::int64_t> row_starts = {};
  std::span<const std::int32_t> columns = {};
};

struct Parafac2Options {
  FitOptions fit = {};
  /// Of the scores, the profiles and the loadings.
  std::array<bool, 3> nonnegative = {};
};

struct Parafac2 {
  /// Largest first. All the columns below have unit norm.
  std::vector<double> weights;
  Matrix<double> scores;
  std::vector<Matrix<double>> profiles;
  Matrix<double> loadings;
};

struct Parafac2Model : Parafac2, FitRecord {};

/// Each slice needs at least `rank` rows and columns.
Parafac2Model parafac2(const std::vector<Slice>& slices, std::size_t rank,
                       const Parafac2Options& options = {}, const Resources& resources = {});

/// Scores and profiles for new slices. The weights, the loadings and the cross products stay.
Parafac2Model project(const Parafac2& model, const std::vector<Slice>& slices,
                      const Parafac2Options& options = {}, const Resources& resources = {});

/// |X - M| within each slice, over its known cells.
std::vector<double> slice_errors(const Parafac2& model, const std::vector<Slice>& slices);

/// Kamstrup-Nielsen, Johnsen and Bro's: 100 if the best Tucker core for the factors is diagonal.
double core_consistency(const Parafac2& model, const std::vector<Slice>& slices);

/// Each slice's profiles as orthonormal columns, times one square matrix, which comes last.
std::vector<Matrix<double>> projections(const Parafac2& model);

/// With unit columns, and the largest weights first.
Parafac2 in_standard_form(Parafac2 model);

/// As for CP, but the best is the highest rank, up to the one that predicts, whose starts agree and
/// whose core is consistent. Ranks past the slices' rows are left out.
RankChoice choose_rank(const std::vector<Slice>& slices, std::vector<std::size_t> ranks,
                       std::size_t seeds = 3, const Parafac2Options& options = {},
                       const Resources& resources = {});

}  // namespace modeweave
