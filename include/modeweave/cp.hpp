#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "modeweave/resources.hpp"
#include "modeweave/sparse_tensor.hpp"

namespace modeweave {

enum class StopReason { converged, max_iters };

struct CpOptions {
  /// One shape[m] by rank matrix a mode, or none for a random start. A zero column starts random.
  std::vector<MatrixView<double>> init = {};
  /// A random start depends on the seed, mode, row and column alone.
  std::uint64_t seed = 0;
  std::size_t max_iters = 100;
  /// Stop once an iteration changes the fit by less than this. Zero runs all of max_iters.
  double tol = 1e-5;
  /// The order of updates in an iteration. Empty: shortest mode first.
  std::vector<std::size_t> mode_order = {};
  /// Called on the caller's thread after each iteration, counted from 1.
  std::function<void(std::size_t iteration, double fit)> progress = {};
  /// Called on the caller's thread before each mode's update. Throw from it to abandon the fit.
  std::function<void()> check_interrupt = {};
};

/// A sum of rank-one tensors in the caller's memory.
template <class T>
struct CpView {
  std::span<const T> weights;
  std::vector<MatrixView<T>> factors;
};

template <class T>
struct CpModel {
  /// Largest first.
  std::vector<T> weights;
  /// One shape[m] by rank matrix a mode, with columns of unit norm.
  std::vector<Matrix<T>> factors;
  /// 1 - |X - M| / |X|, in the Frobenius norm.
  double fit = 0;
  std::size_t iterations = 0;
  StopReason stop_reason = StopReason::max_iters;
  /// The fit after each iteration.
  std::vector<double> history;
  /// On the simulated FPGA, the mean of an MTTKRP's cycles over the nonzeros. Otherwise zero.
  double cycles_per_nonzero = 0;

  [[nodiscard]] CpView<T> view() const {
    CpView<T> result{weights, {}};
    for (const Matrix<T>& factor : factors) result.factors.push_back(factor.view());
    return result;
  }
};

/// Fits a CP model by alternating least squares, computing in T (float or double). Cells that are
/// not stored count as zeros. x has order 2 or more and a nonzero value; rank is 1 to 4096.
template <class T = double>
CpModel<T> cp(const SparseTensor& x, std::size_t rank, const CpOptions& options = {},
              const Resources& resources = {});

/// The same for a dense tensor, whose cells must be finite.
template <class T>
CpModel<T> cp(const DenseView<T>& x, std::size_t rank, const CpOptions& options = {},
              const Resources& resources = {});

/// The model's value at each row of `coords`.
template <class T>
std::vector<T> predict(const CpView<T>& model, const Coordinates& coords,
                       const Resources& resources = {});

}  // namespace modeweave
