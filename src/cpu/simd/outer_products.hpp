// Sums of outer products over some nonzeros of one slice.
#pragma once

#include "cpu/simd/solve_rows.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

inline void add_outer(const double* left, std::size_t left_stride, const double* right,
                      std::size_t stride, std::size_t count, double* out) {
  for (std::size_t first = 0; first < left_stride; first += kTileRows) {
    for_each_panel<double, kTileLines>(0, stride, [=]<std::size_t Lines>(std::size_t column) {
      double* const tile = out + first * stride + column;
      multiply_tile<double, Lines>(
          left + first, 1, left_stride, right + column, stride, count,
          [=](std::size_t i, const auto& row) { add_to_total(row, tile + i * stride); });
    });
  }
}

inline void add_observations(const Observations& seen, double* scratch, double* out) {
  using Line = Panel<double, 1>;
  const std::size_t stride = seen.stride;
  for (std::size_t column = 0; column < stride; column += kLineItems<double>) {
    double* const right_side = out + stride * stride + column;
    Line weighted = Line::load(right_side);
    Line spread = Line::load(right_side + stride);
    for (std::size_t i = 0; i < seen.count; ++i) {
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
      mean.store(scratch + i * stride + column);
      weighted = weighted + Line::filled(seen.values[i]) * mean;
      spread = spread + variance;
    }
    weighted.store(right_side);
    spread.store(right_side + stride);
  }
  add_gram(scratch, seen.count, stride, stride, out);
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
