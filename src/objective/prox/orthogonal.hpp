// A factor whose columns are orthogonal, and of any lengths.
#pragma once

#include <functional>

#include "sparse/padded_rows.hpp"

namespace modeweave::detail {

// Towards the nearest such factor to `wanted`, where each column's distance has its weight.
void make_orthogonal(Matrix<double>& factor, const Matrix<double>& wanted,
                     const std::vector<double>& weights);

// It lowers the sum over the rows a of a' H a / 2 - right' a. curvature(i, r, s) is row i's H.
void descend_orthogonally(
    Matrix<double>& factor, Rows<const double> rights,
    const std::function<double(std::size_t, std::size_t, std::size_t)>& curvature);

}  // namespace modeweave::detail
