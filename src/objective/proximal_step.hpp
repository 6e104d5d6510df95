#pragma once

#include <cstddef>

#include "core/host_device.hpp"
#include "objective/limits.hpp"
#include "objective/prox/threshold.hpp"

namespace modeweave::detail {

// Least squares with a bound and penalties, from the MTTKRP, by sweeps over one column at a time.
// The totals are each column's sum of magnitudes, and then its product with the MTTKRP.
struct ProximalStep {
  std::size_t rank;
  std::size_t sweeps;
  bool nonnegative;
  // The other modes' Gram matrix, with each row over its penalised diagonal, which is then zeroed.
  // Then the inverses of that diagonal, and then the L1 penalties times those.
  const double* coefficients;

  [[nodiscard]] std::size_t coefficient_count() const { return (rank + 2) * rank; }
  [[nodiscard]] MODEWEAVE_SHARED std::size_t total_count() const { return 2 * rank; }

  // gram(s) is entry (r, s) of the other modes' Gram matrix.
  template <class T, class Gram>
  MODEWEAVE_SHARED static void set_column(std::size_t rank, std::size_t r, const Gram& gram,
                                          double l1, double l2, double* out) {
    const double inverse = gram(r) > kLeastDivisor<T> ? 1 / (gram(r) + l2) : 0;
    for (std::size_t s = 0; s < rank; ++s) out[r * rank + s] = r == s ? 0 : gram(s) * inverse;
    out[rank * rank + r] = inverse;
    out[(rank + 1) * rank + r] =
        l1 * inverse < kLargestNumber<T> ? l1 * inverse : kLargestNumber<T>;
  }

  // Zero is the exact answer for an empty slice, which descent would only approach.
  template <class T>
  [[nodiscard]] MODEWEAVE_SHARED bool is_empty(const T* sums) const {
    for (std::size_t r = 0; r < rank; ++r) {
      if (sums[r] != 0) return false;
    }
    return true;
  }

  // For `Lanes` rows at once, which lie transposed.
  template <std::size_t Lanes, class T>
  MODEWEAVE_SHARED void descend(const T* sums, T* columns) const {
    const T floor = nonnegative ? 0 : static_cast<T>(-HUGE_VAL);
    for (std::size_t step = 0; step < sweeps * rank; ++step) {
      const std::size_t r = step % rank;
      const auto inverse = static_cast<T>(coefficients[rank * rank + r]);
      // The other modes have lost this component. Left as it is, the column lets it come back.
      if (inverse == 0) continue;
      T best[Lanes];
      for (std::size_t i = 0; i < Lanes; ++i) best[i] = sums[r * Lanes + i] * inverse;
      for (std::size_t s = 0; s < rank; ++s) {
        const auto coupling = static_cast<T>(coefficients[r * rank + s]);
        MODEWEAVE_VECTOR_LOOP
        for (std::size_t i = 0; i < Lanes; ++i) best[i] -= coupling * columns[s * Lanes + i];
      }
      const auto shrink = static_cast<T>(coefficients[(rank + 1) * rank + r]);
      MODEWEAVE_VECTOR_LOOP
      for (std::size_t i = 0; i < Lanes; ++i)
        columns[r * Lanes + i] = soft_threshold(best[i], shrink, floor);
    }
  }

  template <class T, class Add>
  MODEWEAVE_SHARED void add_totals(const T* row, const T* sums, const Add& add) const {
    MODEWEAVE_VECTOR_LOOP
    for (std::size_t r = 0; r < rank; ++r) {
      add(r, std::fabs(row[r]));
      add(rank + r, row[r] * sums[r]);
    }
  }

  template <class T, class Add>
  MODEWEAVE_SHARED void apply(T* row, const T* sums, const Add& add) const {
    const bool empty = is_empty(sums);
    for (std::size_t r = 0; empty && r < rank; ++r) row[r] = 0;
    descend<1>(sums, row);
    add_totals(row, sums, add);
  }
};

}  // namespace modeweave::detail
