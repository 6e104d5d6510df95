// Products of a sparse tensor with dense operands. T is float or double, and sets the result's
// precision. Operands must be finite.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "modeweave/resources.hpp"
#include "modeweave/sparse_tensor.hpp"

namespace modeweave {

namespace detail {
class PlannedTtv;

// The sum over all the modes, which is no tensor.
template <class T>
double ttv_of_all_modes(const SparseTensor& x, const std::vector<std::span<const T>>& vectors,
                        const std::vector<std::size_t>& modes, const Resources& resources);
}  // namespace detail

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

/// Sums several modes away in one pass, each weighted by its own vector. One mode at least is left.
template <class T>
SparseTensor ttv(const SparseTensor& x, const std::vector<std::span<const T>>& vectors,
                 const std::vector<std::size_t>& modes, const Resources& resources = {});

/// TTV along one mode, prepared for many vectors. It keeps about 20 bytes a nonzero, and not x.
/// Several threads may call it at once.
template <class T>
class TtvPlan {
 public:
  TtvPlan(const SparseTensor& x, std::size_t mode, const Resources& resources = {});

  /// Equals ttv(x, vector, mode).
  SparseTensor operator()(std::span<const T> vector) const;

 private:
  std::shared_ptr<const detail::PlannedTtv> planned_;
};

template <class T = double>
TtvPlan<T> ttv_plan(const SparseTensor& x, std::size_t mode, const Resources& resources = {}) {
  return {x, mode, resources};
}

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
