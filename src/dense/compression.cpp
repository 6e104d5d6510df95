#include "dense/compression.hpp"

#include <algorithm>

#include "core/blas.hpp"
#include "core/converted.hpp"
#include "core/lapack.hpp"
#include "core/random.hpp"
#include "core/simd.hpp"

namespace modeweave::detail {
namespace {

constexpr std::size_t kMostByGramSchmidt = 64;

template <class T>
Matrix<T> scaled_copy(const Matrix<double>& matrix, double scale) {
  Matrix<T> copy(matrix.rows(), matrix.cols());
  for (std::size_t i = 0; i < matrix.rows() * matrix.cols(); ++i)
    copy.data()[i] = static_cast<T>(matrix.data()[i] * scale);
  return copy;
}

// One step of subspace iteration on the mode's fibers.
template <class T>
Matrix<double> improved(const DenseView<T>& x, double scale, std::size_t mode,
                        const Matrix<double>& basis, int threads) {
  DenseArray<T> weights = mode_product(x, mode, scaled_copy<T>(basis, scale).view(), threads);
  if (scale != 1) {
    for (T& weight : weights.cells) weight *= static_cast<T>(scale);
  }
  return orthonormal_rows(
      converted<double>(slice_products(x, weights.view(), mode, threads).view().transposed()),
      basis.rows());
}

// Steps on a sample of the fibers cost little. One on them all then finds what the sample lacks.
template <class T>
Matrix<double> leading_basis(const DenseView<T>& x, double scale, std::size_t mode,
                             std::size_t count, std::uint64_t seed, int threads) {
  constexpr std::size_t kFibersADirection = 8;
  const auto [outer, size, inner] = AroundMode(x.shape, mode);
  Matrix<double> basis(count, size);
  for (std::size_t i = 0; i < count * size; ++i) basis.data()[i] = uniform(seed + i) - 0.5;
  const std::size_t fibers = std::min(kFibersADirection * count, outer * inner);
  const std::size_t step = outer * inner / fibers;
  DenseArray<T> sample({static_cast<Index>(fibers), static_cast<Index>(size)});
  for (std::size_t k = 0; k < fibers; ++k) {
    const std::size_t fiber = k * step + mix(~seed + k) % step;
    const T* const first = x.data + fiber / inner * size * inner + fiber % inner;
    for (std::size_t i = 0; i < size; ++i) sample.cells[k * size + i] = first[i * inner];
  }
  const Matrix<double> sampled = improved(sample.view(), scale, 1, basis, threads);
  // A sample of a mostly empty array may lack whole directions, so a trace of the noise stays.
  for (std::size_t i = 0; i < count * size; ++i)
    basis.data()[i] = sampled.data()[i] + 0.01 * basis.data()[i] / std::sqrt(size);
  return improved(x, scale, mode, basis, threads);
}

// Gram-Schmidt, twice over. False if a row lies almost within the span of those before it.
bool orthonormalize_in_place(Matrix<double>& rows) {
  return vectorized([count = rows.rows(), size = rows.cols(), first = rows.data()] {
    const auto dot = [size](const double* a, const double* b) {
      double sum = 0;
#pragma omp simd reduction(+ : sum)
      for (std::size_t i = 0; i < size; ++i) sum += a[i] * b[i];
      return sum;
    };
    for (double* row = first; row != first + count * size; row += size) {
      const double before = dot(row, row);
      double parts[kMostByGramSchmidt];
      for (int pass = 0; pass < 2; ++pass) {
        for (std::size_t k = 0; first + k * size != row; ++k) parts[k] = dot(first + k * size, row);
        for (std::size_t k = 0; first + k * size != row; ++k) {
#pragma omp simd
          for (std::size_t i = 0; i < size; ++i) row[i] -= parts[k] * first[k * size + i];
        }
      }
      const double left = dot(row, row);
      if (!(left > 1e-20 * before && left > 1e-200)) return false;
      const double inverse = 1 / std::sqrt(left);
      for (std::size_t i = 0; i < size; ++i) row[i] *= inverse;
    }
    return true;
  });
}

}  // namespace

Matrix<double> orthonormal_rows(Matrix<double> rows, std::size_t count) {
  // On a small matrix, LAPACK spends most of its time in calls.
  const bool is_small = count <= kMostByGramSchmidt && count * rows.cols() <= 1 << 14;
  if (is_small && count == rows.rows() && orthonormalize_in_place(rows)) return rows;
  Matrix<double> result(count, rows.cols());
  lapack_qr(rows.cols(), rows.rows(), rows.data(), count, result.data());
  return result;
}

Matrix<double> Compression::expanded(std::size_t mode, MatrixView<double> factor) const {
  return bases[mode].rows() == 0 ? converted<double>(factor)
                                 : product_of(bases[mode].view().transposed(), factor);
}

Matrix<double> Compression::projected(std::size_t mode, MatrixView<double> factor) const {
  return bases[mode].rows() == 0 ? converted<double>(factor)
                                 : product_of(bases[mode].view(), factor);
}

DenseArray<double> Compression::decompressed(int threads) const {
  DenseArray<double> cells = core;
  for (std::size_t mode = 0; mode < shape.size(); ++mode) {
    if (bases[mode].rows() != 0)
      cells = mode_product(cells.view(), mode, bases[mode].view().transposed(), threads);
  }
  return cells;
}

Compression Compression::within(const Shape& sizes, std::uint64_t seed) const {
  Compression smaller = compress(core.view(), 1, sizes, seed, 1);
  smaller.shape = shape;
  for (std::size_t mode = 0; mode < shape.size(); ++mode) {
    Matrix<double>& own = smaller.bases[mode];
    if (bases[mode].rows() != 0)
      own = own.rows() == 0 ? bases[mode] : product_of(own.view(), bases[mode].view());
  }
  return smaller;
}

Shape core_shape(const Shape& shape, const std::vector<std::size_t>& ranks) {
  Shape sizes;
  for (std::size_t mode = 0; mode < shape.size(); ++mode) {
    const std::size_t rank = std::min<std::size_t>(ranks[mode], shape[mode]);
    sizes.push_back(static_cast<Index>(std::min<std::size_t>(shape[mode], 2 * rank + 4)));
  }
  return sizes;
}

bool compression_pays(const Shape& shape, const Shape& core) {
  // Below this, an iteration costs little more than its fixed part.
  constexpr double kLeastCells = 2e4;
  return cells_in(shape) >= std::max(kLeastCells, 4 * cells_in(core));
}

ModeOrder modes_to_compress(const Shape& shape, const Shape& core) {
  ModeOrder modes = natural_order(shape.size());
  std::erase_if(modes, [&](std::size_t m) { return core[m] >= shape[m]; });
  std::ranges::stable_sort(modes, {}, [&](std::size_t m) { return 1.0 * core[m] / shape[m]; });
  return modes;
}

template <class T>
Compression compress(const DenseView<T>& x, double scale, const Shape& sizes, std::uint64_t seed,
                     int threads) {
  Compression found{x.shape, {}, std::vector<Matrix<double>>(x.shape.size())};
  DenseArray<T> rest;
  DenseView<T> left = x;
  for (const std::size_t mode : modes_to_compress(x.shape, sizes)) {
    found.bases[mode] =
        leading_basis(left, scale, mode, sizes[mode], mix(mix(seed) + mode), threads);
    rest = mode_product(left, mode, scaled_copy<T>(found.bases[mode], scale).view(), threads);
    left = rest.view();
    scale = 1;
  }
  found.core = DenseArray<double>(left);
  for (double& cell : found.core.cells) cell *= scale;
  return found;
}

template Compression compress(const DenseView<float>&, double, const Shape&, std::uint64_t, int);
template Compression compress(const DenseView<double>&, double, const Shape&, std::uint64_t, int);

}  // namespace modeweave::detail
