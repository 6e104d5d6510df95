// The narrow step of a blocked QR. Matrices are column-major, and scaled to be near 1.
#pragma once

#include <limits>

#include "backends/cuda/kernels/block.hpp"

namespace modeweave::detail::cuda {

inline constexpr unsigned kPanel = 32;

// A block factors columns [first, first + width) of one slice, with 32 threads to a column. It
// leaves R's part in `a`, and V and T such that the panel's reflectors are I - V T V^H.
struct FactorPanel {
  static constexpr unsigned kThreads = 32 * kPanel;

  Scalar scalar;
  std::size_t count, rows, cols, first;
  unsigned width;
  void* a;
  void* v;  // rows x min(rows, cols) a slice. Rows above the panel are not touched.
  void* t;  // kPanel x kPanel a slice.

  template <class N>
  struct Shared {
    N parts[kPanel][33];
    N t[kPanel][kPanel + 1];
    N dots[kPanel];
    N heads[kPanel];
  };

  [[nodiscard]] std::size_t blocks() const { return count; }

  template <class N, class Block>
  MODEWEAVE_SHARED void run(Block& block, Shared<N>& shared) const {
    const std::size_t height = rows - first;
    const std::size_t corner = first * rows + first;
    N* const panel = static_cast<N*>(a) + block.index * rows * cols + corner;
    N* const reflectors =
        static_cast<N*>(v) + block.index * rows * (rows < cols ? rows : cols) + corner;
    for (unsigned k = 0; k < width; ++k) {
      const N* const x = panel + k * rows;
      // Columns before k are reflectors, whose products with the new one give T.
      const auto column = [&](unsigned c) { return (c < k ? reflectors : panel) + c * rows; };
      block.each([&](unsigned thread) {
        if (thread / 32 >= width) return;
        const N* const y = column(thread / 32);
        N sum{};
        for (std::size_t i = k + 1 + thread % 32; i < height; i += 32)
          sum = sum + x[i].conj() * y[i];
        shared.parts[thread / 32][thread % 32] = sum;
      });
      block.each([&](unsigned c) {
        if (c >= width) return;
        N sums[4] = {};
        MODEWEAVE_UNROLL
        for (unsigned lane = 0; lane < 32; ++lane)
          sums[lane % 4] = sums[lane % 4] + shared.parts[c][lane];
        shared.dots[c] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        shared.heads[c] = column(c)[k];
      });
      block.each([&](unsigned thread) {
        if (thread / 32 >= k && thread / 32 < width) {
          reflect(shared, k, thread / 32, thread % 32, panel, reflectors + k * rows);
        }
      });
    }
    block.each([&](unsigned thread) {
      const unsigned row = thread % 32;
      const unsigned col = thread / 32;
      static_cast<N*>(t)[block.index * kThreads + thread] =
          row <= col && col < width ? shared.t[row][col] : N{};
    });
  }

  // Column k's threads write the reflector and T's column, and later columns' threads apply it.
  template <class N>
  MODEWEAVE_SHARED void reflect(Shared<N>& shared, unsigned k, unsigned c, unsigned lane, N* panel,
                                N* reflector) const {
    using T = typename N::Real;
    using Limits = std::numeric_limits<T>;
    const std::size_t height = rows - first;
    const N head = shared.heads[k];
    const T squares = head.square() + shared.dots[k].re();
    // Under this, squares have lost digits, and the column is far below the slice's rounding.
    const bool negligible = squares < Limits::min() / Limits::epsilon();
    const T inverse = negligible ? 0 : (head.re() < 0 ? 1 : -1) * inverse_root(squares);
    const T beta = squares * inverse;
    const N gap = head - N::of(beta);
    const N tau = gap * -inverse;
    const N scale = negligible ? N{} : gap.conj() * (1 / gap.square());
    const auto product_with = [&](unsigned j) {
      return shared.heads[j] + scale.conj() * shared.dots[j];
    };
    const N* const x = panel + k * rows;
    N* const y = panel + c * rows;
    if (c > k) {
      const N weight = tau.conj() * product_with(c);
      const N step = scale * weight;
      for (std::size_t i = k + 1 + lane; i < height; i += 32) y[i] = y[i] - x[i] * step;
      if (lane == 0) y[k] = shared.heads[c] - weight;
      return;
    }
    for (std::size_t i = lane; i < height; i += 32)
      reflector[i] = i > k ? x[i] * scale : N::of(i == k ? 1 : 0);
    N sum{};
    for (unsigned j = lane; j < k; ++j) sum = sum + shared.t[lane][j] * product_with(j).conj();
    if (lane <= k) shared.t[lane][k] = lane == k ? tau : N{} - tau * sum;
    if (lane == 0) y[k] = N::of(beta);
  }
};

}  // namespace modeweave::detail::cuda
