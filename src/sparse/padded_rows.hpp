// Matrices as the kernels want them: in a level's numbering, with rows of whole cache lines.
#pragma once

#include <algorithm>

#include "core/memory.hpp"
#include "core/threads.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

template <class T>
struct Rows {
  T* data = nullptr;
  std::size_t count = 0;
  std::size_t stride = 0;

  T* operator[](std::size_t row) const { return data + row * stride; }
  // For a loop that is at listed[i].
  void prefetch_ahead(std::span<const Index> listed, std::size_t i) const {
    constexpr std::size_t kAhead = 12;
    const T* const row = (*this)[listed[std::min(i + kAhead, listed.size() - 1)]];
    for (std::size_t r = 0; r < stride; r += kCacheLine / sizeof(T)) __builtin_prefetch(row + r);
  }
  [[nodiscard]] MatrixView<T> view(std::size_t first, std::size_t rows, std::size_t cols) const {
    return {(*this)[first], rows, cols, static_cast<std::ptrdiff_t>(stride)};
  }
};

template <class T>
std::size_t padded_stride(std::size_t cols) {
  return round_up(cols, kCacheLine / sizeof(T));
}

// Random accesses to rows run up to twice as fast on huge pages, even well below one page's size.
constexpr std::size_t row_store_bytes(std::size_t bytes) {
  return bytes >= kHugePage / 8 ? round_up(bytes, kHugePage) : bytes;
}

template <class T>
Buffer<T> make_row_store(std::size_t items) {
  return Buffer<T>(row_store_bytes(items * sizeof(T)) / sizeof(T));
}

inline constexpr std::size_t kRowGrain = 2048;

template <class From, class T>
void pad_rows(MatrixView<From> matrix, const Level& level, T* padded, int threads) {
  const std::size_t stride = padded_stride<T>(matrix.cols);
  parallel_chunks(level.rows(), kRowGrain, threads, [&](auto, auto begin, auto end) {
    for (std::size_t row = begin; row < end; ++row) {
      const Index index = level.index_of(row);
      const From* const ahead = &matrix(level.index_of(std::min(row + 16, end - 1)), 0);
      __builtin_prefetch(ahead);
      __builtin_prefetch(ahead + static_cast<std::ptrdiff_t>(matrix.cols - 1) * matrix.col_stride);
      T* out = padded + row * stride;
      if (matrix.col_stride == 1) {
        std::transform(&matrix(index, 0), &matrix(index, 0) + matrix.cols, out,
                       [](From item) { return static_cast<T>(item); });
      } else {
        for (std::size_t col = 0; col < matrix.cols; ++col)
          out[col] = static_cast<T>(matrix(index, col));
      }
      std::fill(out + matrix.cols, out + stride, T{0});
    }
  });
}

template <class T>
Buffer<double> weights_by_row(std::span<const T> vector, const Level& level) {
  Buffer<double> weights(level.rows());
  for (std::size_t row = 0; row < weights.size(); ++row) weights[row] = vector[level.index_of(row)];
  return weights;
}

// Indices that have no row get the row `absent`, or zeros.
template <class T>
Matrix<T> unpad_rows(const T* padded, std::size_t cols, const Level& level, int threads,
                     const T* absent = nullptr) {
  const std::size_t stride = padded_stride<T>(cols);
  Matrix<T> matrix = level.rows() == level.dimension ? Matrix<T>(level.dimension, cols)
                                                     : Matrix<T>(level.dimension, cols, 0);
  for (std::size_t i = 0; absent != nullptr && i < matrix.rows(); ++i)
    std::copy_n(absent, cols, &matrix(i, 0));
  parallel_chunks(level.rows(), kRowGrain, threads, [&](auto, auto begin, auto end) {
    for (std::size_t row = begin; row < end; ++row) {
      std::copy_n(padded + row * stride, cols, &matrix(level.index_of(row), 0));
    }
  });
  return matrix;
}

}  // namespace modeweave::detail
