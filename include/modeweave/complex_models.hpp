// CP and Tucker models of dense complex arrays, by least squares. No factor is conjugated.
#pragma once

#include <complex>

#include "modeweave/family.hpp"

namespace modeweave {

using Complex = std::complex<double>;

struct ComplexModel : FitRecord {
  /// CP's weights, which are real and largest first, or Tucker's core, with its last mode fastest.
  std::vector<Complex> core;
  /// CP's columns have unit norm, and Tucker's are orthonormal.
  std::vector<Matrix<Complex>> factors;
};

ComplexModel complex_cp(const DenseView<Complex>& x, std::size_t rank,
                        const FitOptions& options = {}, const Resources& resources = {});

/// Each rank is 1 to its dimension.
ComplexModel complex_tucker(const DenseView<Complex>& x, const std::vector<std::size_t>& ranks,
                            const FitOptions& options = {}, const Resources& resources = {});

/// The value at every cell, with the last mode fastest.
std::vector<Complex> to_dense(const ComplexModel& model);
/// The same at each row of `coords`.
std::vector<Complex> predict(const ComplexModel& model, MatrixView<std::int64_t> coords);

}  // namespace modeweave
