#pragma once

#include "modeweave/matrix.hpp"

namespace modeweave::detail {

// c = a b, or c += a b, where c has few rows or few columns. BLAS would pack a copy of the large
// operand, which costs as much as the arithmetic. This reads it in place, unless it is b and its
// rows are not contiguous.
template <class T>
void multiply_thin(MatrixView<T> a, MatrixView<T> b, T* c, std::size_t c_stride, bool adds = false);

// Each of a's rows times each of b's, all of which are contiguous. For one row of a, it reads b
// once, where BLAS would pack it.
template <class T>
void multiply_rows(MatrixView<T> a, MatrixView<T> b, T* c, std::size_t c_stride);

}  // namespace modeweave::detail
