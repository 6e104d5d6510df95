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

template <class T>
void add_observations(const Observations<T>& seen, T* scratch, double* out) {
  using Line = Panel<T, 1>;
  constexpr std::size_t kAhead = 24;
  const std::size_t stride = seen.layout.stride;
  for (std::size_t column = 0; column < stride; column += kLineItems<T>) {
    Line weighted = Line::filled(0);
    Line spread = Line::filled(0);
    for (std::size_t i = 0; i < seen.count; ++i) {
      for (std::size_t m = 0; i + kAhead < seen.fetchable && m < seen.others; ++m) {
        const std::size_t later = seen.rows[m][i + kAhead] * stride + column;
        __builtin_prefetch(seen.means[m] + later);
        __builtin_prefetch(seen.variances[m] + later);
      }
      std::size_t at = seen.rows[0][i] * stride + column;
      Line mean = Line::load(seen.means[0] + at);
      Line variance = Line::load(seen.variances[0] + at);
      for (std::size_t m = 1; m < seen.others; ++m) {
        at = seen.rows[m][i] * stride + column;
        const Line next_mean = Line::load(seen.means[m] + at);
        const Line next_variance = Line::load(seen.variances[m] + at);
        variance = variance * (next_mean * next_mean + next_variance) + mean * mean * next_variance;
        mean = mean * next_mean;
      }
      if (seen.roots != nullptr) {
        const Line root = Line::filled(static_cast<T>(seen.roots[i]));
        mean = mean * root;
        variance = variance * root * root;
      }
      mean.store(scratch + i * stride + column);
      weighted = weighted + Line::filled(static_cast<T>(seen.values[i])) * mean;
      spread = spread + variance;
    }
    // NormalEquations' own functions would be compiled for this instruction set, and shared.
    double* const right_side = out + seen.layout.rows * stride + column;
    add_to_total(weighted, right_side);
    add_to_total(spread, right_side + stride);
  }
  add_gram(scratch, seen.count, seen.layout.rows, stride, out);
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
