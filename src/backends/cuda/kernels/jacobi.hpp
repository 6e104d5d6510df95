// The steps of a one-sided block Jacobi SVD that are not matrix products. Matrices are
// column-major.
#pragma once

#include "backends/cuda/kernels/block.hpp"

namespace modeweave::detail::cuda {

// Two blocks of columns meet as one group.
inline constexpr unsigned kGroup = 32;
inline constexpr unsigned kHalfGroup = kGroup / 2;

// Replaces each group's Gram matrix with a unitary matrix that makes its columns more nearly
// orthogonal, and swaps its two halves.
struct GroupRotations {
  static constexpr unsigned kThreads = kHalfGroup * kHalfGroup;

  Scalar scalar;
  std::size_t groups, groups_per_slice;
  // Groups begin half a group early, so some span two slices. Those are left as they are.
  bool shifted;
  unsigned sweeps;
  void* matrices;
  const double* slice_norms;
  // Columns shorter than this times their slice's norm are left out.
  double floor;
  // Cosines under the first are ignored, and one over the second sets `unsettled`.
  double tolerance, settled;
  int* unsettled;

  template <class N>
  struct Shared {
    N gram[kGroup][kGroup + 1];
    N rotation[kGroup][kGroup + 1];
    N sine[kHalfGroup];
    typename N::Real cosine[kHalfGroup];
    unsigned sweeps_with_work[kHalfGroup];
  };

  [[nodiscard]] std::size_t blocks() const { return groups; }

  // A round-robin tournament: the last column stays put while the others circle.
  MODEWEAVE_SHARED static void partners(unsigned round, unsigned pair, unsigned& p, unsigned& q) {
    p = (round + pair) % (kGroup - 1);
    q = pair == 0 ? kGroup - 1 : (round + kGroup - 1 - pair) % (kGroup - 1);
  }

  template <class N, class Block>
  MODEWEAVE_SHARED void run(Block& block, Shared<N>& shared) const {
    N* const matrix = static_cast<N*>(matrices) + block.index * kGroup * kGroup;
    const bool spans = shifted && block.index % groups_per_slice == 0;
    block.each([&](unsigned thread) {
      for (unsigned i = thread; i < kGroup * kGroup; i += kThreads) {
        shared.gram[i % kGroup][i / kGroup] = matrix[i];
        shared.rotation[i % kGroup][i / kGroup] = N::of(i % kGroup == i / kGroup ? 1 : 0);
      }
      if (thread < kHalfGroup) shared.sweeps_with_work[thread] = 0;
    });
    for (unsigned sweep = 0; sweep < (spans ? 0 : sweeps); ++sweep) {
      const double shortest = floor * slice_norms[block.index / groups_per_slice];
      bool idle = true;
      for (unsigned round = 0; round < kGroup - 1; ++round) {
        block.each([&](unsigned pair) {
          if (pair < kHalfGroup) aim(shared, sweep, round, pair, shortest);
        });
        if (round == kGroup - 2) {
          for (const unsigned done : shared.sweeps_with_work) idle = idle && done <= sweep;
        }
        block.each([&](unsigned thread) {
          rotate(shared, round, thread / kHalfGroup, thread % kHalfGroup);
        });
      }
      if (idle) break;
    }
    block.each([&](unsigned thread) {
      for (unsigned i = thread; i < kGroup * kGroup; i += kThreads) {
        matrix[i] = shared.rotation[i % kGroup][(i / kGroup) ^ (spans ? 0 : kHalfGroup)];
      }
    });
  }

  template <class N>
  MODEWEAVE_SHARED void aim(Shared<N>& shared, unsigned sweep, unsigned round, unsigned pair,
                            double shortest) const {
    using T = typename N::Real;
    unsigned p = 0;
    unsigned q = 0;
    partners(round, pair, p, q);
    // Doubles, as the products of squares would underflow a float.
    const double left = shared.gram[p][p].re();
    const double right = shared.gram[q][q].re();
    const N cross = shared.gram[p][q];
    const double dot = Number<double, N::kComplex>::of(cross.re(), cross.im()).square();
    shared.cosine[pair] = 1;
    shared.sine[pair] = N{};
    if (std::fmin(left, right) <= shortest * shortest ||
        dot <= tolerance * tolerance * left * right)
      return;
    if (dot > settled * settled * left * right) {
      shared.sweeps_with_work[pair] = sweep + 1;
      if (*unsettled == 0) *unsettled = 1;
    }
    const double gap = (right - left) / 2;
    const double radius = gap * gap + dot;
    const double reach = std::fabs(gap) + radius * inverse_root(radius);
    const double scale = inverse_root(reach * reach + dot);
    shared.cosine[pair] = static_cast<T>(reach * scale);
    shared.sine[pair] = cross * static_cast<T>(gap < 0 ? -scale : scale);
  }

  // Updates the 2 x 2 corner where two pairs cross.
  template <class N>
  MODEWEAVE_SHARED static void rotate(Shared<N>& shared, unsigned round, unsigned row_pair,
                                      unsigned col_pair) {
    unsigned row[2];
    unsigned col[2];
    partners(round, row_pair, row[0], row[1]);
    partners(round, col_pair, col[0], col[1]);
    const auto turn = [&](N& p, N& q, unsigned pair, N sine) {
      const N new_p = p * shared.cosine[pair] - sine.conj() * q;
      q = q * shared.cosine[pair] + sine * p;
      p = new_p;
    };
    const N sine = shared.sine[col_pair];
    N corner[2][2];
    MODEWEAVE_UNROLL
    for (unsigned i = 0; i < 2; ++i) {
      corner[i][0] = shared.gram[row[i]][col[0]];
      corner[i][1] = shared.gram[row[i]][col[1]];
      turn(corner[i][0], corner[i][1], col_pair, sine);
      turn(shared.rotation[row[i]][col[0]], shared.rotation[row[i]][col[1]], col_pair, sine);
    }
    MODEWEAVE_UNROLL
    for (unsigned j = 0; j < 2; ++j) {
      turn(corner[0][j], corner[1][j], row_pair, shared.sine[row_pair].conj());
      shared.gram[row[0]][col[j]] = corner[0][j];
      shared.gram[row[1]][col[j]] = corner[1][j];
    }
  }
};

// Copies each slice's `rows` longest columns, longest first and at unit length. A block takes one.
struct SortColumns {
  static constexpr unsigned kThreads = 128;

  Scalar scalar;
  std::size_t count, rows, cols;
  const void* in;
  const double* scales;  // As SliceSizes gives them, with each column as a slice.
  const double* scaled_norms;
  void* out;
  double* norms;

  template <class N>
  struct Shared {
    unsigned longer[kThreads];
  };

  [[nodiscard]] std::size_t blocks() const { return count * cols; }

  template <class N, class Block>
  MODEWEAVE_SHARED void run(Block& block, Shared<N>& shared) const {
    const std::size_t own = block.index;
    const std::size_t first = own - own % cols;
    const auto norm_of = [&](std::size_t column) { return scaled_norms[column] / scales[column]; };
    const double norm = norm_of(own);
    block.each([&](unsigned thread) {
      unsigned longer = 0;
      for (std::size_t j = first + thread; j < first + cols; j += kThreads) {
        longer += norm_of(j) > norm || (norm_of(j) == norm && j < own) ? 1 : 0;
      }
      shared.longer[thread] = longer;
    });
    reduce<kThreads>(block, shared.longer, [](unsigned& a, unsigned b) { a += b; });
    if (shared.longer[0] >= rows) return;
    const std::size_t place = own / cols * rows + shared.longer[0];
    const auto scale = static_cast<typename N::Real>(norm > 1e-30 ? 1 / norm : 0);
    block.each([&](unsigned thread) {
      for (std::size_t i = thread; i < rows; i += kThreads) {
        static_cast<N*>(out)[place * rows + i] = static_cast<const N*>(in)[own * rows + i] * scale;
      }
      if (thread == 0) norms[place] = norm;
    });
  }
};

// The sign of each diagonal entry's real part, or 1 past the diagonal's end.
struct DiagonalSigns : FlatKernel<DiagonalSigns> {
  Scalar scalar;
  std::size_t count, per_slice, rows, cols;
  const void* matrices;
  double* signs;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t item) const {
    const N* const matrix = static_cast<const N*>(matrices) + item / per_slice * rows * cols;
    const std::size_t i = item % per_slice;
    signs[item] = i < cols && matrix[i * rows + i].re() < 0 ? -1 : 1;
  }
};

}  // namespace modeweave::detail::cuda
