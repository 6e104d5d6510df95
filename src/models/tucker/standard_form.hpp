#pragma once

#include "dense/compression.hpp"
#include "models/tucker/core.hpp"
#include "models/tucker/tucker.hpp"

namespace modeweave::detail {

Matrix<double> identity_matrix(std::size_t size);

// The core goes by mode, and is of the values times `scale`. Each factor is transposed, and has
// orthonormal columns or, if they are non-negative, columns of unit norm.
TuckerModel in_standard_form(Core core, std::vector<Matrix<double>> columns, double scale,
                             Trace trace, const TuckerFit& fit);

}  // namespace modeweave::detail
