#include "dense/factors.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/blas.hpp"
#include "core/lapack.hpp"
#include "core/random.hpp"
#include "core/shape.hpp"
#include "core/simd.hpp"
#include "core/thin_product.hpp"

namespace modeweave::detail {

Factor times(MatrixView<double> a, MatrixView<double> b) {
  // Below this many multiplications, packing an operand costs more than they do.
  constexpr std::size_t kTiny = 128;
  Factor product(a.rows, b.cols);
  if (a.rows * a.cols * b.cols > kTiny) {
    multiply_thin(a, b, product.data(), b.cols);
    return product;
  }
  for (std::size_t i = 0; i < a.rows; ++i) {
    for (std::size_t j = 0; j < b.cols; ++j) {
      double sum = 0;
      for (std::size_t k = 0; k < a.cols; ++k) sum += a(i, k) * b(k, j);
      product(i, j) = sum;
    }
  }
  return product;
}

Factor hadamard(Factor a, const Factor& b) {
  std::ranges::transform(cells_of(a), cells_of(b), a.data(), std::multiplies{});
  return a;
}

Factor with_columns_scaled(Factor a, const double* scales) {
  for (std::size_t i = 0; i < a.rows(); ++i) {
    for (std::size_t r = 0; r < a.cols(); ++r) a(i, r) *= scales[r];
  }
  return a;
}

double inner_product(std::span<const double> a, std::span<const double> b) {
  return vectorized([=] {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
    return sum;
  });
}

// Gauss-Jordan elimination, which needs no pivoting here.
double invert_gram(Factor& gram) {
  const std::size_t size = gram.rows();
  std::vector<double> least(size);
  for (std::size_t k = 0; k < size; ++k) {
    least[k] = std::max(1e-14 * gram(k, k), 1e-150);
    gram(k, k) += least[k];
  }
  double log_determinant = 0;
  for (std::size_t k = 0; k < size; ++k) {
    const double pivot = std::max(gram(k, k), least[k]);
    log_determinant += std::log(pivot);
    double* const row = &gram(k, 0);
    row[k] = 1;
    for (std::size_t j = 0; j < size; ++j) row[j] /= pivot;
    for (std::size_t i = 0; i < size; ++i) {
      if (i == k) continue;
      const double multiple = std::exchange(gram(i, k), 0);
      for (std::size_t j = 0; j < size; ++j) gram(i, j) -= multiple * row[j];
    }
  }
  return log_determinant;
}

Factor solved(Factor gram, const Factor& right) {
  invert_gram(gram);
  return times(right, gram);
}

void sweep_nonnegative(const Factor& gram, const double* right, double* rows, std::size_t count) {
  const std::size_t rank = gram.rows();
  // A column of zeros could never grow again.
  constexpr double kLeast = 1e-16;
  for (std::size_t r = 0; r < rank; ++r) {
    const double inverse = 1 / std::max(gram(r, r), 1e-150);
    for (std::size_t i = 0; i < count; ++i) {
      double* const row = rows + i * rank;
      double slope = right[i * rank + r];
      for (std::size_t s = 0; s < rank; ++s) slope -= gram(r, s) * row[s];
      row[r] = std::max(row[r] + slope * inverse, kLeast);
    }
  }
}

Factor symmetric_power(Factor gram, double power) {
  std::vector<double> values = diagonalize(gram);
  const double least = std::max(1e-15 * values.back(), 1e-290);
  Factor scaled = gram;
  for (std::size_t k = 0; k < values.size(); ++k) {
    const double size = values[k] > least ? std::pow(values[k], power) : 0;
    for (std::size_t j = 0; j < values.size(); ++j) scaled(k, j) *= size;
  }
  return cross_product(gram, scaled);
}

Factor polar_factor(Factor a) {
  // LAPACK sees the transpose of each matrix.
  Factor left(a.rows(), a.cols());
  Factor right(a.cols(), a.cols());
  std::vector<double> values(a.cols());
  lapack_svd(Vectors::reduced, a.cols(), a.rows(), a.data(), values.data(), right.data(),
             left.data());
  return times(left, right);
}

Factor random_factor(std::size_t rows, std::size_t cols, std::uint64_t seed, bool is_signed) {
  Factor a(rows, cols);
  std::uint64_t place = mix(seed);
  for (double& cell : cells_of(a)) {
    cell = uniform(place++);
    if (is_signed)
      cell = std::sqrt(-2 * std::log1p(-cell)) * std::cos(2 * std::numbers::pi * uniform(place++));
  }
  return a;
}

std::vector<double> normalize_columns(Factor& a) {
  std::vector<double> sizes(a.cols());
  for (std::size_t r = 0; r < a.cols(); ++r) {
    double largest = std::numeric_limits<double>::min();
    for (std::size_t i = 0; i < a.rows(); ++i) largest = std::max(largest, std::abs(a(i, r)));
    double squares = 0;
    double signed_squares = 0;
    for (std::size_t i = 0; i < a.rows(); ++i) {
      const double part = a(i, r) / largest;
      squares += part * part;
      signed_squares += part * std::abs(part);
    }
    sizes[r] = std::copysign(largest * std::sqrt(squares), signed_squares);
    for (std::size_t i = 0; i < a.rows(); ++i)
      a(i, r) = sizes[r] != 0 ? a(i, r) / sizes[r] : 1 / std::sqrt(a.rows());
  }
  return sizes;
}

Factor columns_at(const Factor& a, const std::vector<std::size_t>& columns) {
  Factor chosen(a.rows(), columns.size());
  for (std::size_t i = 0; i < a.rows(); ++i) {
    for (std::size_t r = 0; r < columns.size(); ++r) chosen(i, r) = a(i, columns[r]);
  }
  return chosen;
}

std::vector<std::size_t> largest_first(const std::vector<double>& sizes) {
  ModeOrder order = natural_order(sizes.size());
  std::ranges::stable_sort(order, {}, [&](std::size_t r) { return -sizes[r]; });
  return order;
}

}  // namespace modeweave::detail
