// Thin BLAS and LAPACK wrappers over row-major matrices.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "modeweave/matrix.hpp"

namespace modeweave::detail {

// Keeps OpenBLAS on the calling thread while any instance lives, as we spread the work ourselves.
// The last one to go restores its thread count. Make it outside parallel regions.
class SerialBlas {
 public:
  SerialBlas();
  ~SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;
};

// OpenBLAS has work space for this many callers at once.
inline int blas_callers(int threads) { return std::min(threads, 64); }

// c = scale a b + keep c, where c's rows are `c_stride` apart. One stride of each view must be 1.
template <class T>
void multiply(MatrixView<T> a, MatrixView<T> b, T* c, std::size_t c_stride, T scale = 1,
              T keep = 0);

template <class T>
Matrix<T> product_of(MatrixView<T> a, MatrixView<T> b) {
  Matrix<T> product(a.rows, b.cols);
  multiply(a, b, product.data(), b.cols);
  return product;
}

// Inverts a symmetric matrix in place. False, and garbage left, if it is not positive definite.
bool invert_positive_definite(Matrix<double>& a);

// The eigenvalues of a symmetric matrix, ascending. Its rows become the eigenvectors.
std::vector<double> diagonalize(Matrix<double>& a);

}  // namespace modeweave::detail
