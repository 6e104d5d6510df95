#pragma once

#include "core/shape.hpp"
#include "objective/losses.hpp"
#include "objective/prox/threshold.hpp"

namespace modeweave::detail {

// Where the parts of a slice's normal equations lie. With h the product of the other modes' rows
// at a stored cell, they begin with the upper triangle of the weighted sum of h h'.
struct NormalEquations {
  static constexpr std::size_t kLine = 8;

  std::size_t rows;    // The rank, rounded up to whole lines.
  std::size_t stride;  // That of the factors.

  NormalEquations() = default;
  constexpr NormalEquations(std::size_t rank, std::size_t factor_stride)
      : rows(round_up(rank, kLine)), stride(factor_stride) {}

  // The weighted sums of the target times h, and of the variance of h.
  [[nodiscard]] constexpr std::size_t right_side() const { return rows * stride; }
  [[nodiscard]] constexpr std::size_t spread() const { return right_side() + stride; }
  [[nodiscard]] constexpr std::size_t observations() const { return spread() + stride; }
  [[nodiscard]] constexpr std::size_t size() const { return observations() + kLine; }
};

// The number r that minimises a' H a / 2 - right' a + l1 |a_r|, given the rest of the row a. H has
// only its upper triangle.
template <class T>
MODEWEAVE_SHARED double best_number(const double* matrix, const double* right, std::size_t stride,
                                    std::size_t rank, std::size_t r, const T* row, double l1,
                                    bool nonnegative) {
  double negative_gradient = right[r];
  for (std::size_t s = 0; s < r; ++s) negative_gradient -= matrix[s * stride + r] * row[s];
  for (std::size_t s = r + 1; s < rank; ++s) negative_gradient -= matrix[r * stride + s] * row[s];
  const double diagonal = matrix[r * stride + r];
  return diagonal > 0
             ? soft_threshold(negative_gradient, l1, nonnegative ? 0 : -HUGE_VAL) / diagonal
             : 0;
}

// Solves a row's own normal equations, over the stored cells of its slice, with a penalty of
// prior precision (a - prior mean)^2 / 2 + l1 |a| on each number a. It gives each a variance too.
//
// The totals count rows that have stored cells. They are each column's sum, each column's expected
// sum of squares, the number of such rows, each column's sum of squared means, and what the
// variances add to the squared error.
//
// For a likelihood, it is a Newton step, and keeps no variances. A prior mean above zero is then
// the mean of a gamma prior, whose shape times the noise is the prior precision.
struct PosteriorStep {
  std::size_t rank;
  LossFunction loss;
  double noise;  // A variance. Zero makes all the others zero.
  bool nonnegative;
  bool has_l1;
  // Each column's prior mean, then its prior precision, and then its l1.
  const double* coefficients;
  // The share of the old row that a Newton step keeps, so that no number reaches zero. Otherwise 0.
  double damping = 0;
  // Whether the coefficients end with each column's w, for a term of w (a - old a)^2 / 2.
  bool is_proximal = false;

  [[nodiscard]] std::size_t coefficient_count() const { return (is_proximal ? 4 : 3) * rank; }
  [[nodiscard]] MODEWEAVE_SHARED std::size_t total_count() const { return 3 * rank + 2; }

  // It spoils the equations.
  template <class T, class Add>
  MODEWEAVE_SHARED void apply(T* mean, T* variance, double* equations, NormalEquations layout,
                              const Add& add) const {
    // The variances hold the curvatures until the row is solved.
    add_penalties(mean, variance, equations, layout);
    double* const right = equations + layout.right_side();
    double* const old = equations + layout.spread();  // A Newton step has no other use for it.
    for (std::size_t r = 0; damping != 0 && r < rank; ++r) old[r] = mean[r];
    if (nonnegative || has_l1) {
      descend(equations, right, layout.stride, mean);
    } else {
      eliminate(equations, right, layout, variance);
      for (std::size_t r = 0; r < rank; ++r) mean[r] = static_cast<T>(right[r]);
    }
    for (std::size_t r = 0; damping != 0 && r < rank; ++r)
      mean[r] = static_cast<T>(mean[r] + damping * (old[r] - mean[r]));
    conclude(mean, variance, equations, layout, add);
  }

  // The steps before and after the row is solved.
  template <class T>
  MODEWEAVE_SHARED void add_penalties(const T* mean, T* curvature, double* equations,
                                      NormalEquations layout) const {
    for (std::size_t r = 0; r < rank; ++r) {
      double prior_mean = coefficients[r];
      double prior_precision = coefficients[rank + r];
      if (damping != 0 && prior_mean > 0) {
        const double a = mean[r] > 1e-6 * prior_mean ? mean[r] : 1e-6 * prior_mean;
        prior_precision *= (a + prior_mean) / (2 * a * a * prior_mean);
        prior_mean = a + 2 * a * (prior_mean - a) / (prior_mean + a);
      }
      const double proximal = is_proximal ? coefficients[3 * rank + r] : 0;
      curvature[r] = static_cast<T>(equations[r * layout.stride + r] +=
                                    equations[layout.spread() + r] + prior_precision + proximal);
      equations[layout.right_side() + r] += prior_precision * prior_mean + proximal * mean[r];
    }
  }

  template <class T, class Add>
  MODEWEAVE_SHARED void conclude(const T* mean, T* variance, const double* equations,
                                 NormalEquations layout, const Add& add) const {
    const double* const prior_precision = coefficients + rank;
    const double* const spread = equations + layout.spread();
    const bool counts = equations[layout.observations()] != 0;
    double uncertainty = 0;
    for (std::size_t r = 0; r < rank; ++r) {
      const T curvature = variance[r];
      const double posterior_variance = noise > 0 && curvature > 0 ? noise / curvature : 0;
      const double square = double{mean[r]} * mean[r];
      if (damping == 0)
        uncertainty += spread[r] * square + posterior_variance * (curvature - prior_precision[r]);
      variance[r] = static_cast<T>(damping == 0 ? posterior_variance : 0);
      if (!counts) continue;
      add(r, mean[r]);
      add(rank + r, square + posterior_variance);
      add(2 * rank + 1 + r, square);
    }
    if (!counts) return;
    add(2 * rank, 1);
    add(3 * rank + 1, uncertainty);
  }

 private:
  // Gaussian elimination on the upper triangle, in whole cache lines. An unknown that the earlier
  // ones already explain stays zero. The solution replaces the right side.
  template <class T>
  MODEWEAVE_SHARED void eliminate(double* matrix, double* right, NormalEquations layout,
                                  const T* diagonal) const {
    constexpr std::size_t kLine = NormalEquations::kLine;
    constexpr double kLeastPivot = sizeof(T) == 4 ? 1e-6 : 1e-13;
    const std::size_t stride = layout.stride;
    for (std::size_t k = 0; k < rank; ++k) {
      double* const pivot_row = matrix + k * stride;
      const bool is_new = diagonal[k] > 0 && pivot_row[k] > kLeastPivot * diagonal[k];
      const double inverse = is_new ? 1 / pivot_row[k] : 0;
      for (std::size_t i = k + 1; i < rank; ++i) {
        const double multiple = pivot_row[i] * inverse;
        for (std::size_t line = i / kLine * kLine; line < layout.rows; line += kLine) {
          double* const out = matrix + i * stride + line;
          MODEWEAVE_VECTOR_LOOP
          for (std::size_t j = 0; j < kLine; ++j) out[j] -= multiple * pivot_row[line + j];
        }
        right[i] -= multiple * right[k];
      }
      pivot_row[k] = inverse;
    }
    for (std::size_t k = rank; k-- > 0;) {
      const double solved = right[k] *= matrix[k * stride + k];
      for (std::size_t i = 0; i < k; ++i) right[i] -= matrix[i * stride + k] * solved;
    }
  }

  template <class T>
  MODEWEAVE_SHARED void descend(const double* matrix, const double* right, std::size_t stride,
                                T* row) const {
    constexpr int kMostSweeps = 50;
    double moved = 1;
    double size = 0;
    for (int sweep = 0; sweep < kMostSweeps && moved > 1e-12 * size; ++sweep) {
      moved = size = 0;
      for (std::size_t r = 0; r < rank; ++r) {
        const double diagonal = matrix[r * stride + r];
        const double next = best_number(matrix, right, stride, rank, r, row,
                                        coefficients[2 * rank + r], nonnegative);
        moved += diagonal * (next - row[r]) * (next - row[r]);
        size += diagonal * next * next;
        row[r] = static_cast<T>(next);
      }
    }
  }
};

}  // namespace modeweave::detail
