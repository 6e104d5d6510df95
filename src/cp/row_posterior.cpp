#include "cp/row_posterior.hpp"

#include <algorithm>
#include <cmath>

#include "core/simd.hpp"

namespace modeweave::detail {
namespace {

// Gaussian elimination on the upper triangle, in whole cache lines. An unknown that the earlier
// ones already explain stays zero.
void eliminate(double* matrix, double* right, std::size_t rank, std::size_t stride,
               const double* diagonal, double* solution) {
  constexpr std::size_t kLine = 8;
  vectorized([=] {
    for (std::size_t k = 0; k < rank; ++k) {
      const double* const pivot_row = matrix + k * stride;
      const double inverse = pivot_row[k] > 1e-13 * diagonal[k] ? 1 / pivot_row[k] : 0;
      solution[k] = inverse;
      for (std::size_t i = k + 1; i < rank; ++i) {
        const double multiple = pivot_row[i] * inverse;
        for (std::size_t line = i / kLine * kLine; line < stride; line += kLine) {
          double* const out = matrix + i * stride + line;
#pragma omp simd
          for (std::size_t j = 0; j < kLine; ++j) out[j] -= multiple * pivot_row[line + j];
        }
        right[i] -= multiple * right[k];
      }
    }
    for (std::size_t k = rank; k-- > 0;) {
      solution[k] *= right[k];
      for (std::size_t i = 0; i < k; ++i) right[i] -= matrix[i * stride + k] * solution[k];
    }
  });
}

void descend(const double* matrix, const double* right, std::size_t stride, const RowPrior& prior,
             double* row) {
  constexpr int kMostSweeps = 50;
  const std::size_t rank = prior.centre.size();
  double moved = 1;
  double size = 0;
  for (int sweep = 0; sweep < kMostSweeps && moved > 1e-12 * size; ++sweep) {
    moved = size = 0;
    for (std::size_t r = 0; r < rank; ++r) {
      double pull = right[r];
      for (std::size_t s = 0; s < r; ++s) pull -= matrix[s * stride + r] * row[s];
      for (std::size_t s = r + 1; s < rank; ++s) pull -= matrix[r * stride + s] * row[s];
      pull -= std::clamp(pull, -prior.l1, prior.l1);
      const double diagonal = matrix[r * stride + r];
      const double next = diagonal > 0 && (pull > 0 || !prior.nonnegative) ? pull / diagonal : 0;
      moved += diagonal * (next - row[r]) * (next - row[r]);
      size += diagonal * next * next;
      row[r] = next;
    }
  }
}

}  // namespace

void solve_row(double* equations, NormalEquations layout, const RowPrior& prior, double* row,
               double* curvature) {
  const std::size_t rank = prior.centre.size();
  double* const right = equations + layout.right_side();
  for (std::size_t r = 0; r < rank; ++r) {
    double& diagonal = equations[r * layout.stride + r];
    curvature[r] = diagonal += equations[layout.spread() + r] + prior.stiffness[r];
    right[r] += prior.stiffness[r] * prior.centre[r];
  }
  if (prior.nonnegative || prior.l1 > 0) {
    descend(equations, right, layout.stride, prior, row);
  } else {
    eliminate(equations, right, rank, layout.stride, curvature, row);
  }
}

}  // namespace modeweave::detail
