#pragma once

#include "models/cp/fit.hpp"

namespace modeweave::detail {

// Turns the first columns of `factor` into an orthonormal estimate of the mode's leading subspace,
// from cells that are a sample of the whole tensor. Leaves it alone if too few share a fiber. A
// robust loss clips the values.
void turn_to_leading_subspace(const Bitif& tensor, double scale, LossFunction loss,
                              std::size_t mode, Matrix<double>& factor, const Fit& fit);

// Each unfolding's leading left singular vectors. Columns past a mode's dimension are random.
std::vector<Matrix<double>> svd_start(const Bitif& tensor, const Fit& fit);

}  // namespace modeweave::detail
