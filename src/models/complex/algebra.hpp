// Products of complex matrices and arrays.
#pragma once

#include "dense/array.hpp"
#include "modeweave/complex_models.hpp"

namespace modeweave::detail {

using ComplexMatrix = Matrix<Complex>;

ComplexMatrix conjugate(ComplexMatrix a);
// A row for each combination of the factors' rows, with the last fastest.
ComplexMatrix khatri_rao(const std::vector<MatrixView<Complex>>& factors, std::size_t rank);
DenseArray<Complex> complex_mode_product(const DenseView<Complex>& x, std::size_t mode,
                                         MatrixView<Complex> matrix);
// The leading left singular vectors of the mode's unfolding.
ComplexMatrix leading_vectors(const DenseView<Complex>& x, std::size_t mode, std::size_t count);

// It refuses what cannot be fitted, and gives the array's norm.
double checked_norm(const DenseView<Complex>& x);

}  // namespace modeweave::detail
