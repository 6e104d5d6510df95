// The dense half of an ALS update: solve, Gram matrix and fit terms, in one pass over the rows.
#pragma once

#include <cstring>

#include "backends/cpu/kernel_table.hpp"
#include "backends/cpu/simd/panel.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

// A tile of a product fills half of the registers.
inline constexpr std::size_t kTileRows = 8 / kLineVectors;
inline constexpr std::size_t kTileLines = kLineVectors == 1 ? 2 : 1;

// Calls emit(i, row) with the sum over k of a[i * a_row + k * a_step] times b's row k.
template <class T, std::size_t Lines, class Emit>
[[gnu::always_inline]] inline void multiply_tile(const T* a, std::size_t a_row, std::size_t a_step,
                                                 const T* b, std::size_t stride, std::size_t depth,
                                                 const Emit& emit) {
  using Row = Panel<T, Lines>;
  Row sums[kTileRows];
#pragma GCC unroll 8
  for (std::size_t i = 0; i < kTileRows; ++i) sums[i] = Row::filled(0);
  for (std::size_t k = 0; k < depth; ++k, a += a_step, b += stride) {
    const Row right = Row::load(b);
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kTileRows; ++i) {
      sums[i] = sums[i] + Row::filled(a[i * a_row]) * right;
    }
  }
#pragma GCC unroll 8
  for (std::size_t i = 0; i < kTileRows; ++i) emit(i, sums[i]);
}

// Totals over many chunks are kept in double, whatever T is.
template <class T, std::size_t Lines>
[[gnu::always_inline]] inline void add_to_total(const Panel<T, Lines>& panel, double* total) {
  alignas(64) T items[Lines * kLineItems<T>];
  panel.store(items);
  for (std::size_t j = 0; j < Lines * kLineItems<T>; ++j) total[j] += items[j];
}

template <class T>
void multiply_rows(const T* rows, std::size_t count, const T* matrix, std::size_t rank,
                   std::size_t stride, T* out) {
  for_each_panel<T, kTileLines>(0, stride, [=]<std::size_t Lines>(std::size_t column) {
    for (std::size_t first = 0; first < count; first += kTileRows) {
      T* const tile = out + first * stride + column;
      multiply_tile<T, Lines>(
          rows + first * stride, stride, 1, matrix + column, stride, rank,
          [=](std::size_t i, const auto& row) { row.store(tile + i * stride); });
    }
  });
}

template <class T>
void add_gram(const T* rows, std::size_t count, std::size_t rank, std::size_t stride,
              double* gram) {
  for (std::size_t first = 0; first < rank; first += kTileRows) {
    const std::size_t diagonal = first / kLineItems<T> * kLineItems<T>;
    for_each_panel<T, kTileLines>(diagonal, stride, [=]<std::size_t Lines>(std::size_t column) {
      double* const tile = gram + first * stride + column;
      multiply_tile<T, Lines>(
          rows + first, 1, stride, rows + column, stride, count,
          [=](std::size_t i, const auto& row) { add_to_total(row, tile + i * stride); });
    });
  }
}

template <class T>
void replace_and_add_dots(T* rows, const T* solved, std::size_t count, std::size_t stride,
                          double* dots) {
  for_each_panel<T, kTileLines>(0, stride, [=]<std::size_t Lines>(std::size_t column) {
    using Row = Panel<T, Lines>;
    Row sum = Row::filled(0);
    for (std::size_t at = column; at < count * stride; at += stride) {
      const Row row = Row::load(solved + at);
      sum = sum + Row::load(rows + at) * row;
      row.store(rows + at);
    }
    add_to_total(sum, dots + column);
  });
}

template <class T>
void solve_rows(const RowSolve<T>& solve, T* rows, std::size_t count, T* scratch, double* gram,
                double* dots) {
  const std::size_t stride = solve.stride;
  T* const padded = scratch;
  T* const halfway = scratch + kSolveChunk * stride;
  T* const solved = halfway + kSolveChunk * stride;
  for (std::size_t first = 0; first < count; first += kSolveChunk) {
    const std::size_t size = count - first < kSolveChunk ? count - first : kSolveChunk;
    T* const chunk = rows + first * stride;
    const T* input = chunk;
    if (size % kTileRows != 0) {
      std::memset(padded, 0, kSolveChunk * stride * sizeof(T));
      input = static_cast<T*>(std::memcpy(padded, chunk, size * stride * sizeof(T)));
    }
    const bool two_steps = solve.steps[1] != nullptr;
    multiply_rows(input, size, solve.steps[0], solve.rank, stride, two_steps ? halfway : solved);
    if (two_steps) multiply_rows(halfway, size, solve.steps[1], solve.rank, stride, solved);
    replace_and_add_dots(chunk, solved, size, stride, dots);
    add_gram(solved, size, solve.rank, stride, gram);
  }
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
