// The t-SVD, and what is read from it.
#pragma once

#include "engine/tubal_backend.hpp"
#include "modeweave/tubal.hpp"

namespace modeweave::detail {

void check_svd_options(const Extents& shape, const tubal::SvdOptions& options);
SliceSvd slice_svd(TubalBackend& backend, const Slices& a, const tubal::SvdOptions& options);

// The SVD of a's projection on the range of a * guess. It has as many columns as `guess`.
SliceSvd svd_in_subspace(TubalBackend& backend, const Slices& a, const Slices& guess);

Slices leading_columns(TubalBackend& backend, const Slices& a, std::size_t count);
Matrix<double> leading_columns(const Matrix<double>& values, std::size_t count);
SliceSvd truncated(TubalBackend& backend, const SliceSvd& svd, std::size_t rank);

// u diag(weights) v^H, over the columns that `weights` has.
Slices recombine(TubalBackend& backend, const Slices& u, const Matrix<double>& weights,
                 const Slices& v);

double largest_value(const Matrix<double>& values);
// The most values above `threshold` in any slice.
std::size_t count_above(const Matrix<double>& values, double threshold);
// The size under which a's singular values may be rounding errors.
double noise_level(const Slices& a, const Basis& basis, const Matrix<double>& values);
double nuclear_norm_of(const Matrix<double>& values, const Basis& basis);

struct SliceCompression {
  SliceSvd svd;
  double error;
};

void check_compress_options(const Extents& shape, const tubal::CompressOptions& target);
SliceCompression compress_slices(TubalBackend& backend, const Slices& a, const Basis& basis,
                                 const tubal::CompressOptions& target);

}  // namespace modeweave::detail
