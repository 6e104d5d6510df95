// Factorisations of one contiguous, column-major matrix, real or complex. They overwrite `a`.
#pragma once

#include <cstddef>

#include "core/scalars.hpp"

namespace modeweave::detail {

enum class Vectors { none, reduced, full };

// a = u diag(values) vh, with the values descending.
template <class S>
void lapack_svd(Vectors vectors, std::size_t rows, std::size_t cols, S* a, RealOf<S>* values, S* u,
                S* vh);

// Leaves R in a's upper triangle, and Q's first `q_cols` columns, at least min(rows, cols), in q.
template <class S>
void lapack_qr(std::size_t rows, std::size_t cols, S* a, std::size_t q_cols, S* q);

// Leaves the Cholesky factor in the lower triangle. False unless a is positive definite.
bool lapack_cholesky(std::size_t n, double* a);

// False if a pivot is exactly zero.
template <class S>
bool lapack_invert(std::size_t n, S* a, S* inverse);

}  // namespace modeweave::detail
