// The layout operator. With the right strides it fetches tubes from slices, stores tubes to slices,
// and fetches or stores a slice in the order that a library wants.
#pragma once

#include <algorithm>

#include "cuda/kernels/block.hpp"

namespace modeweave::detail::cuda {

// A batch of matrices. Strides count entries.
struct Strided {
  void* data = nullptr;
  std::ptrdiff_t batch = 0, row = 0, col = 0;
  // Real numbers, though the kernel's are complex.
  bool real = false;

  // Whether neighbouring threads should take neighbouring rows.
  [[nodiscard]] MODEWEAVE_SHARED bool rows_are_nearer() const { return row * row < col * col; }
  [[nodiscard]] MODEWEAVE_SHARED std::ptrdiff_t at(std::size_t b, std::size_t i,
                                                   std::size_t j) const {
    using Signed = std::ptrdiff_t;
    return static_cast<Signed>(b) * batch + static_cast<Signed>(i) * row +
           static_cast<Signed>(j) * col;
  }
};

// Copies through tiles in shared memory, so that both sides are read or written in whole lines.
struct Rearrange {
  static constexpr unsigned kThreads = 256;
  static constexpr unsigned kPerThread = 5;
  static constexpr unsigned kTile = kThreads * kPerThread;

  Scalar scalar;
  std::size_t batches, rows, cols;
  Strided in;  // With no data, it is all ones.
  Strided out;
  bool conjugate = false;
  bool upper_triangle = false;
  double scale = 1;
  // One for each matrix, to multiply or to divide by.
  const double* scales = nullptr;
  bool divide = false;
  // One for each matrix and column.
  const double* weights = nullptr;
  // Columns before the first and from the second lose their imaginary parts.
  std::size_t real_before = 0;
  std::size_t real_from = SIZE_MAX;
  // Set if an entry is not finite.
  int* not_finite = nullptr;

  template <class N>
  struct Shared {
    N tile[kTile];
  };

  [[nodiscard]] MODEWEAVE_SHARED unsigned tile_cols() const {
    const std::size_t widest = rows < 32 ? kTile / rows - 1 : 79;
    return static_cast<unsigned>(cols <= widest ? cols : rows < 32 ? widest : 32);
  }
  [[nodiscard]] MODEWEAVE_SHARED unsigned tile_rows() const {
    const unsigned most = kTile / (tile_cols() | 1);
    return rows <= most ? static_cast<unsigned>(rows) : most / 16 * 16;
  }
  [[nodiscard]] std::size_t blocks() const {
    if (rows == 0 || cols == 0) return 0;
    return batches * ceil_div(rows, tile_rows()) * ceil_div(cols, tile_cols());
  }

  template <class N, class Block>
  MODEWEAVE_SHARED void run(Block& block, Shared<N>& shared) const {
    using T = typename N::Real;
    const auto across = static_cast<unsigned>(ceil_div(cols, tile_cols()));
    const auto down = static_cast<unsigned>(ceil_div(rows, tile_rows()));
    const auto index = static_cast<unsigned>(block.index);
    const std::size_t batch = index / across / down;
    const std::size_t top = std::size_t{index / across % down} * tile_rows();
    const std::size_t left = std::size_t{index % across} * tile_cols();
    const auto height = static_cast<unsigned>(std::min<std::size_t>(tile_rows(), rows - top));
    const auto width = static_cast<unsigned>(std::min<std::size_t>(tile_cols(), cols - left));
    const unsigned pitch = width | 1;

    const auto visit = [&](const Strided& side, auto body) {
      const bool by_rows = side.rows_are_nearer();
      const unsigned line = by_rows ? height : width;
      block.each([&](unsigned thread) {
        MODEWEAVE_UNROLL
        for (unsigned turn = 0; turn < kPerThread; ++turn) {
          const unsigned item = turn * kThreads + thread;
          const unsigned i = by_rows ? item % line : item / line;
          const unsigned j = by_rows ? item / line : item % line;
          if (item < height * width) body(shared.tile[i * pitch + j], top + i, left + j);
        }
      });
    };
    visit(in, [&](N& entry, std::size_t i, std::size_t j) {
      entry = in.data == nullptr ? N::of(1)
              : in.real          ? N::of(static_cast<const T*>(in.data)[in.at(batch, i, j)])
                                 : static_cast<const N*>(in.data)[in.at(batch, i, j)];
    });
    const double own = scales == nullptr ? 1 : divide ? 1 / scales[batch] : scales[batch];
    visit(out, [&](N entry, std::size_t i, std::size_t j) {
      if (not_finite != nullptr && (entry * T{0}).is_nan()) *not_finite = 1;
      if (conjugate) entry = entry.conj();
      if (j < real_before || j >= real_from) entry = N::of(entry.re());
      entry = entry *
              static_cast<T>(scale * own * (weights != nullptr ? weights[batch * cols + j] : 1));
      if (upper_triangle && i > j) entry = N{};
      if (out.real) {
        static_cast<T*>(out.data)[out.at(batch, i, j)] = entry.re();
      } else {
        static_cast<N*>(out.data)[out.at(batch, i, j)] = entry;
      }
    });
  }
};

}  // namespace modeweave::detail::cuda
