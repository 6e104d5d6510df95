// The layout operator. With the right strides it fetches tubes from slices, stores tubes to slices,
// and fetches or stores a slice in the order that a library wants.
#pragma once

#include <cstdlib>

#include "backends/cuda/kernels/block.hpp"

namespace modeweave::detail::cuda {

// A batch of matrices. Strides count entries.
struct Strided {
  void* data = nullptr;
  std::ptrdiff_t batch = 0, row = 0, col = 0;
  // Real numbers, though the kernel's are complex.
  bool real = false;

  // Whether neighbouring threads should take neighbouring rows.
  [[nodiscard]] MODEWEAVE_SHARED bool rows_are_nearer() const {
    return std::abs(row) < std::abs(col);
  }
  [[nodiscard]] MODEWEAVE_SHARED std::ptrdiff_t at(std::size_t b, std::size_t i,
                                                   std::size_t j) const {
    using Signed = std::ptrdiff_t;
    return static_cast<Signed>(b) * batch + static_cast<Signed>(i) * row +
           static_cast<Signed>(j) * col;
  }
};

// A copy of `batches` matrices, and what it does to them on the way.
struct Rearrange {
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
};

// Copies through tiles in shared memory, so that both sides are read or written in whole lines.
struct RearrangeTiles : Rearrange {
  static constexpr unsigned kThreads = 256;
  static constexpr unsigned kPerThread = 5;
  static constexpr unsigned kTile = kThreads * kPerThread;

  unsigned tile_cols = 1, tile_rows = 1, across = 0, down = 0;

  // Not explicit, so that a Rearrange can be launched as it stands.
  RearrangeTiles(const Rearrange& copy) : Rearrange(copy) {
    if (rows == 0 || cols == 0) return;
    const std::size_t widest = rows < 32 ? kTile / rows - 1 : 79;
    tile_cols = static_cast<unsigned>(cols <= widest ? cols : rows < 32 ? widest : 32);
    const unsigned tallest = kTile / (tile_cols | 1);
    tile_rows = rows <= tallest ? static_cast<unsigned>(rows) : tallest / 16 * 16;
    across = static_cast<unsigned>(ceil_div(cols, tile_cols));
    down = static_cast<unsigned>(ceil_div(rows, tile_rows));
  }

  template <class N>
  struct Shared {
    N tile[kTile];
  };

  [[nodiscard]] std::size_t blocks() const { return batches * across * down; }

  // How threads spread over a tile, so that neighbours touch neighbouring entries of one side.
  struct Walk {
    bool by_rows;
    unsigned line, reciprocal;

    MODEWEAVE_SHARED Walk(const Strided& side, unsigned height, unsigned width)
        : by_rows(side.rows_are_nearer()),
          line(by_rows ? height : width),
          reciprocal((1U << 21) / line + 1) {}

    // Dividing would take longer than the copy. This is exact while item * line < 2^21.
    MODEWEAVE_SHARED void locate(unsigned item, unsigned& i, unsigned& j) const {
      const unsigned quotient = item * reciprocal >> 21;
      i = by_rows ? item - quotient * line : quotient;
      j = by_rows ? quotient : item - quotient * line;
    }
  };

  template <class N, class Block>
  MODEWEAVE_SHARED void run(Block& block, Shared<N>& shared) const {
    using T = typename N::Real;
    const auto index = static_cast<unsigned>(block.index);
    const unsigned batch = index / across / down;
    const std::size_t top = std::size_t{index / across % down} * tile_rows;
    const std::size_t left = std::size_t{index % across} * tile_cols;
    const auto height = static_cast<unsigned>(rows - top < tile_rows ? rows - top : tile_rows);
    const auto width = static_cast<unsigned>(cols - left < tile_cols ? cols - left : tile_cols);
    const unsigned pitch = width | 1;

    block.each([&](unsigned thread) {
      const Walk walk(in, height, width);
      const std::ptrdiff_t corner = in.at(batch, top, left);
      N entries[kPerThread];
      unsigned places[kPerThread];
      MODEWEAVE_UNROLL
      for (unsigned turn = 0; turn < kPerThread; ++turn) {
        const unsigned item = turn * kThreads + thread;
        unsigned i = 0;
        unsigned j = 0;
        walk.locate(item, i, j);
        places[turn] = i * pitch + j;
        entries[turn] = N::of(1);
        if (item >= height * width || in.data == nullptr) continue;
        const std::ptrdiff_t at = corner + in.at(0, i, j);
        entries[turn] = in.real ? N::of(static_cast<const T*>(in.data)[at])
                                : static_cast<const N*>(in.data)[at];
      }
      MODEWEAVE_UNROLL
      for (unsigned turn = 0; turn < kPerThread; ++turn) {
        if (turn * kThreads + thread < height * width) shared.tile[places[turn]] = entries[turn];
      }
    });
    block.each([&](unsigned thread) {
      const Walk walk(out, height, width);
      const std::ptrdiff_t corner = out.at(batch, top, left);
      const auto factor = static_cast<T>(scales == nullptr ? scale
                                         : divide          ? scale / scales[batch]
                                                           : scale * scales[batch]);
      N probe{};  // Zero times anything finite is zero.
      for (unsigned item = thread; item < height * width; item += kThreads) {
        unsigned i = 0;
        unsigned j = 0;
        walk.locate(item, i, j);
        N entry = shared.tile[i * pitch + j];
        probe = probe + entry * T{0};
        entry = changed(entry, batch, top + i, left + j) * factor;
        if (out.real) {
          static_cast<T*>(out.data)[corner + out.at(0, i, j)] = entry.re();
        } else {
          static_cast<N*>(out.data)[corner + out.at(0, i, j)] = entry;
        }
      }
      if (not_finite != nullptr && probe.is_nan()) *not_finite = 1;
    });
  }

  template <class N>
  [[nodiscard]] MODEWEAVE_SHARED N changed(N entry, std::size_t batch, std::size_t row,
                                           std::size_t col) const {
    if (upper_triangle && row > col) return N{};
    if (conjugate) entry = entry.conj();
    if (col < real_before || col >= real_from) entry = N::of(entry.re());
    return weights == nullptr ? entry
                              : entry * static_cast<typename N::Real>(weights[batch * cols + col]);
  }
};

}  // namespace modeweave::detail::cuda
