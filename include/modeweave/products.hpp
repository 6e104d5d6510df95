// Products of a sparse tensor with dense operands. T is float or double, and sets the result's
// precision. Operands must be finite.
#pragma once

#include <span>
#include <vector>

#include "modeweave/resources.hpp"
#include "modeweave/sparse_tensor.hpp"

namespace modeweave {

/// A tensor that is dense along `mode` and sparse along the others.
template <class T>
struct SemiSparseTensor {
  Shape shape;
  std::size_t mode = 0;
  /// One row a stored fiber: its coordinates in every mode but `mode`.
  Matrix<std::int64_t> coords;
  /// One row a stored fiber: its shape[mode] values.
  Matrix<T> values;
};

/// Tensor times vector: sums `mode` away, weighted by `vector`. x has order 2 or more.
template <class T>
SparseTensor ttv(const SparseTensor& x, std::span<const T> vector, std::size_t mode,
                 const Resources& resources = {});

/// Tensor times matrix. `matrix` is J by shape[mode], and the result has J along `mode`.
template <class T>
SemiSparseTensor<T> ttm(const SparseTensor& x, MatrixView<T> matrix, std::size_t mode,
                        const Resources& resources = {});

/// Every cell of x, with the last mode fastest, as a matrix of shape[0] rows.
template <class T>
Matrix<T> to_dense(const SemiSparseTensor<T>& x);

/// The unfolding of x along `mode` times the Khatri-Rao product of the other modes' factors.
/// factors[m] is shape[m] by rank; factors[mode] is not read. The result is shape[mode] by rank.
template <class T>
Matrix<T> mttkrp(const SparseTensor& x, const std::vector<MatrixView<T>>& factors, std::size_t mode,
                 const Resources& resources = {});

}  // namespace modeweave
