#include "models/tubal/shrinker.hpp"

#include <algorithm>
#include <span>

#include "models/tubal/decompose.hpp"

namespace modeweave::detail {

Slices Shrinker::shrink(const Slices& a, double& threshold) {
  constexpr std::size_t kSpare = 2;
  SliceSvd svd;
  if (subspace_.data) svd = svd_in_subspace(backend_, a, subspace_);
  // Without spare columns under the threshold, some values above it may have been missed.
  exact_ = !subspace_.data || count_above(svd.values, threshold) + kSpare > subspace_.cols;
  if (exact_) svd = backend_.svd(a, Vectors::reduced);
  if (threshold == 0) threshold = 0.8 * largest_value(svd.values);
  rank_ = count_above(svd.values, threshold);

  const std::size_t width = std::min(svd.v.cols, rank_ + rank_ / 4 + 4 * kSpare);
  const bool pays = 2 * width <= std::min(a.rows, a.cols);
  subspace_ = pays ? leading_columns(backend_, svd.v, width) : Slices{};

  // The SVD's rounding errors scale with what is rebuilt from it. In single precision, those of
  // the large part that is kept would hold the residual above `tol` for good.
  gave_loss_ = exact_ && !pays && is_single(a.layout.precision);
  Matrix<double> weights =
      leading_columns(svd.values, gave_loss_ ? svd.values.cols() : std::max<std::size_t>(rank_, 1));
  for (double& value : std::span(weights.data(), weights.rows() * weights.cols()))
    value = gave_loss_ ? std::min(value, threshold) : std::max(value - threshold, 0.0);
  return recombine(backend_, svd.u, weights, svd.v);
}

}  // namespace modeweave::detail
