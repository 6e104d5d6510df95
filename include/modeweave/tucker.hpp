#pragma once

#include <filesystem>
#include <functional>

#include "modeweave/cp_model.hpp"

namespace modeweave {

/// In place of a rank. The mode's factor is then the identity.
inline constexpr std::size_t kWholeMode = SIZE_MAX;

/// A small dense core, times one matrix along each mode, in the caller's memory.
struct TuckerView {
  /// Its shape is the factors' column counts, and its last mode is fastest.
  std::span<const double> core;
  std::vector<MatrixView<double>> factors;
};

struct TuckerOptions {
  std::uint64_t seed = 0;
  std::size_t max_iters = 100;
  /// Stop once an iteration changes the fit by less than this. Zero runs all of max_iters.
  double tol = 1e-5;
  /// As in CpOptions.
  std::function<void(std::size_t iteration, double fit)> progress = {};
  std::function<void()> check_interrupt = {};
  std::filesystem::path checkpoint = {};
  bool resume = false;
  /// Of the products with the tensor. A fit that float32 can no longer measure goes on in float64.
  /// So does one that is non-negative or has unknown cells.
  DType dtype = DType::float64;
  Missing missing = Missing::zero;
  /// Of the factors and the core.
  bool nonnegative = false;
  /// The start, if it has factors. Its core may be empty.
  TuckerView init = {};
  /// As in CpOptions.
  double validation = 0.1;
};

struct TuckerModel {
  /// Along each mode that is not whole, its largest slice is first. Unless it is non-negative, the
  /// slices are orthogonal.
  std::vector<double> core;
  /// One shape[m] by ranks[m] matrix a mode, with orthonormal columns or, if they are
  /// non-negative, columns of unit norm.
  std::vector<Matrix<double>> factors;
  /// As in CpModel.
  double fit = 0;
  std::size_t iterations = 0;
  StopReason stop_reason = StopReason::max_iters;
  std::vector<double> history;
  Settings settings = {};
  std::optional<Validation> validation = {};
  std::vector<std::string> warnings = {};

  [[nodiscard]] TuckerView view() const {
    TuckerView result{core, {}};
    for (const Matrix<double>& factor : factors) result.factors.push_back(factor.view());
    return result;
  }
};

/// Fits a Tucker model, by higher-order orthogonal iteration where the options allow. x has order 2
/// or more. Each rank is 1 to its dimension, and their product at most 2^24.
TuckerModel tucker(const SparseTensor& x, const std::vector<std::size_t>& ranks,
                   const TuckerOptions& options = {}, const Resources& resources = {});

/// The same for a dense tensor, whose cells must be finite or, with Missing::unknown, NaN.
template <class T>
TuckerModel tucker(const DenseView<T>& x, const std::vector<std::size_t>& ranks,
                   const TuckerOptions& options = {}, const Resources& resources = {});

/// The model's value at each row of `coords`.
std::vector<double> predict(const TuckerView& model, const Coordinates& coords,
                            const Resources& resources = {});

/// The same at every cell, with the last mode fastest.
std::vector<double> to_dense(const TuckerView& model);

}  // namespace modeweave
