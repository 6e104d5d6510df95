// Sums of outer products over some nonzeros of one slice.
#pragma once

#include "backends/cpu/simd/solve_rows.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

template <class T>
void add_outer(const T* left, std::size_t left_stride, const T* right, std::size_t stride,
               std::size_t count, double* out) {
  for (std::size_t first = 0; first < left_stride; first += kTileRows) {
    for_each_panel<T, kTileLines>(0, stride, [=]<std::size_t Lines>(std::size_t column) {
      double* const tile = out + first * stride + column;
      multiply_tile<T, Lines>(
          left + first, 1, left_stride, right + column, stride, count,
          [=](std::size_t i, const auto& row) { add_to_total(row, tile + i * stride); });
    });
  }
}

// Normal equations have low ranks, so these go by registers. Whole lines would be mostly padding.
template <class T>
inline constexpr std::size_t kVectorItems = kVectorBytes / sizeof(T);

template <class T>
[[gnu::always_inline]] inline Vector<T> vector_at(const T* items) {
  return *reinterpret_cast<const Vector<T>*>(items);
}

template <class T>
[[gnu::always_inline]] inline void add_vector_to_total(Vector<T> vector, double* total) {
#pragma omp simd
  for (std::size_t j = 0; j < kVectorItems<T>; ++j) total[j] += vector[j];
}

// For some columns, it writes each nonzero's product of rows to `products`, and adds to the right
// side and the spread. An Others of 0 stands for any number of other modes.
template <class T, std::size_t Vectors, std::size_t Others>
void multiply_observed_rows(const Observations<T>& seen, std::size_t column, T* products,
                            double* out) {
  const std::size_t stride = seen.layout.stride;
  const std::size_t others = Others != 0 ? Others : seen.others;
  Vector<T> weighted[Vectors] = {};
  Vector<T> spread[Vectors] = {};
  for (std::size_t i = 0; i < seen.count; ++i) {
    constexpr std::size_t kAhead = 24;
    for (std::size_t m = 0; i + kAhead < seen.fetchable && m < others; ++m) {
      const std::size_t later = seen.rows[m][i + kAhead] * stride + column;
      __builtin_prefetch(seen.means[m] + later);
      __builtin_prefetch(seen.variances[m] + later);
    }
    const auto value = static_cast<T>(seen.values[i]);
#pragma GCC unroll 4
    for (std::size_t v = 0; v < Vectors; ++v) {
      const std::size_t own = column + v * kVectorItems<T>;
      std::size_t at = seen.rows[0][i] * stride + own;
      Vector<T> mean = vector_at(seen.means[0] + at);
      Vector<T> variance = vector_at(seen.variances[0] + at);
      for (std::size_t m = 1; m < others; ++m) {
        at = seen.rows[m][i] * stride + own;
        const Vector<T> next_mean = vector_at(seen.means[m] + at);
        const Vector<T> next_variance = vector_at(seen.variances[m] + at);
        variance = variance * (next_mean * next_mean + next_variance) + mean * mean * next_variance;
        mean *= next_mean;
      }
      if (seen.roots != nullptr) {
        const auto root = static_cast<T>(seen.roots[i]);
        mean *= root;
        variance *= root * root;
      }
      *reinterpret_cast<Vector<T>*>(products + i * stride + own) = mean;
      weighted[v] += value * mean;
      spread[v] += variance;
    }
  }
  // NormalEquations' own functions would be compiled for this instruction set, and shared.
  double* const right_side = out + seen.layout.rows * stride + column;
  for (std::size_t v = 0; v < Vectors; ++v) {
    add_vector_to_total<T>(weighted[v], right_side + v * kVectorItems<T>);
    add_vector_to_total<T>(spread[v], right_side + stride + v * kVectorItems<T>);
  }
}

// The tile of the rows' Gram matrix whose corner is at `row` and `column`.
template <class T, std::size_t Height, std::size_t Vectors>
void add_gram_tile(const T* rows, std::size_t count, std::size_t stride, std::size_t row,
                   std::size_t column, double* gram) {
  Vector<T> sums[Height][Vectors] = {};
  for (std::size_t k = 0; k < count; ++k, rows += stride) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < Height; ++i) {
#pragma GCC unroll 4
      for (std::size_t v = 0; v < Vectors; ++v)
        sums[i][v] += rows[row + i] * vector_at(rows + column + v * kVectorItems<T>);
    }
  }
#pragma GCC unroll 8
  for (std::size_t i = 0; i < Height; ++i) {
#pragma GCC unroll 4
    for (std::size_t v = 0; v < Vectors; ++v)
      add_vector_to_total<T>(sums[i][v], gram + (row + i) * stride + column + v * kVectorItems<T>);
  }
}

template <class T>
void add_observations(const Observations<T>& seen, T* scratch, double* out) {
  constexpr std::size_t kItems = kVectorItems<T>;
  const std::size_t width = (seen.rank + kItems - 1) / kItems * kItems;
  const auto multiply = [&]<std::size_t Vectors>(std::size_t column) {
    seen.others == 2 ? multiply_observed_rows<T, Vectors, 2>(seen, column, scratch, out)
                     : multiply_observed_rows<T, Vectors, 0>(seen, column, scratch, out);
  };
  std::size_t done = 0;
  for (; done + 2 * kItems <= width; done += 2 * kItems) multiply.template operator()<2>(done);
  if (done < width) multiply.template operator()<1>(done);

  const std::size_t stride = seen.layout.stride;
  constexpr std::size_t kHeight = kTileRows < kItems ? kTileRows : kItems;
  for (std::size_t row = 0; row < seen.rank; row += kHeight) {
    std::size_t column = row / kItems * kItems;
    // A short tile of one vector would wait for its own sums.
    if constexpr (kItems == 2 * kHeight && kItems <= NormalEquations::kLine) {
      if (row + kItems == width && row + kHeight < seen.rank)
        return add_gram_tile<T, kItems, 1>(scratch, seen.count, stride, row, column, out);
    }
    for (; width - column == 3 * kItems || width - column > 4 * kItems; column += 3 * kItems)
      add_gram_tile<T, kHeight, 3>(scratch, seen.count, stride, row, column, out);
    for (; width - column >= 2 * kItems; column += 2 * kItems)
      add_gram_tile<T, kHeight, 2>(scratch, seen.count, stride, row, column, out);
    if (column < width) add_gram_tile<T, kHeight, 1>(scratch, seen.count, stride, row, column, out);
  }
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
