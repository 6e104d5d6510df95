// The algebra of factors, which are tall matrices of few columns, and of their Gram matrices.
#pragma once

#include <span>

#include "modeweave/matrix.hpp"

namespace modeweave::detail {

using Factor = Matrix<double>;

inline std::span<double> cells_of(Factor& a) { return {a.data(), a.rows() * a.cols()}; }
inline std::span<const double> cells_of(const Factor& a) { return {a.data(), a.rows() * a.cols()}; }

Factor times(MatrixView<double> a, MatrixView<double> b);
inline Factor times(const Factor& a, const Factor& b) { return times(a.view(), b.view()); }
// The transpose of a, times b.
inline Factor cross_product(const Factor& a, const Factor& b) {
  return times(a.view().transposed(), b.view());
}
Factor hadamard(Factor a, const Factor& b);
// Each column r, times scales[r].
Factor with_columns_scaled(Factor a, const double* scales);
double inner_product(std::span<const double> a, std::span<const double> b);

// Inverts a small positive definite matrix in place, and gives the log of its determinant. A pivot
// that rounding has lost is raised, so a singular matrix gets a finite inverse.
double invert_gram(Factor& gram);
// The X of X gram = right.
Factor solved(Factor gram, const Factor& right);
// Moves each of `count` rows towards its solution of row gram = right, within zero or more.
void sweep_nonnegative(const Factor& gram, const double* right, double* rows, std::size_t count);
// A power of a symmetric matrix. Directions that it lacks stay zero.
Factor symmetric_power(Factor gram, double power);
// The nearest matrix with orthonormal columns.
Factor polar_factor(Factor a);

// From the standard normal distribution, or else from 0 to 1.
Factor random_factor(std::size_t rows, std::size_t cols, std::uint64_t seed, bool is_signed = true);

// Makes each column a unit vector that is mostly positive, and gives what it was divided by.
std::vector<double> normalize_columns(Factor& a);
Factor columns_at(const Factor& a, const std::vector<std::size_t>& columns);
std::vector<std::size_t> largest_first(const std::vector<double>& sizes);

}  // namespace modeweave::detail
