#pragma once

#include <cmath>
#include <cstddef>

#include "objective/limits.hpp"
#include "objective/losses.hpp"

namespace modeweave::detail {

// A column's size, from the summary of its last update.
enum class ColumnSize {
  norm,  // From the Gram matrix.
  sum,   // From a MultiplicativeStep's totals.
  mean,  // These two are from a PosteriorStep's.
  root_mean_square,
  one,  // Changes in size then count too.
};

MODEWEAVE_SHARED double column_size(ColumnSize kind, std::size_t rank, std::size_t r,
                                    const double* gram, const double* totals) {
  if (kind == ColumnSize::norm) return std::sqrt(gram[r * rank + r]);
  if (kind == ColumnSize::one) return 1;
  if (kind == ColumnSize::sum) return totals[r];
  return kind == ColumnSize::mean ? totals[r] / totals[2 * rank]
                                  : std::sqrt(totals[2 * rank + 1 + r] / totals[2 * rank]);
}

// Carries a row on by `step` times its last change, and keeps the row as it was for next time.
// Changes in a column's size do not count, and a zero stays zero. The totals are each column's sum
// of magnitudes.
struct Extrapolation {
  enum class Path { straight, clipped_at_zero, positive, geometric };

  std::size_t rank;
  double step;
  Path path;
  // Each column's size, and then its inverse.
  const double* coefficients;

  [[nodiscard]] std::size_t coefficient_count() const { return 2 * rank; }
  [[nodiscard]] MODEWEAVE_SHARED std::size_t total_count() const { return rank; }

  template <class T>
  MODEWEAVE_SHARED static void set_column(std::size_t rank, std::size_t r, double size,
                                          double* out) {
    out[r] = size;
    out[rank + r] = size > kLeastDivisor<T> ? 1 / size : 0;
  }

  // One number, given its last value at today's size.
  template <Path Along, class T>
  [[nodiscard]] MODEWEAVE_SHARED static T carried_on(T now, T before, T step) {
    if constexpr (Along == Path::geometric) {
      // Pade's form of (now / before)^step, which is bounded.
      const T sum = now + before + kLeastModelValue<T>;
      const T push = step * (now - before);
      return now * ((sum + push) / (sum - push));
    } else {
      const T next = now + step * (now - before);
      if constexpr (Along == Path::positive) return next > now / 4 ? next : now / 4;
      return now == 0 || (Along == Path::clipped_at_zero && next < 0) ? 0 : next;
    }
  }

  template <class T, class Add>
  MODEWEAVE_SHARED void apply(T* row, T* previous, const Add& add) const {
    for (std::size_t r = 0; r < rank; ++r) {
      const T before = previous[r] * static_cast<T>(coefficients[r]);
      const auto by = static_cast<T>(step);
      previous[r] = row[r] * static_cast<T>(coefficients[rank + r]);
      row[r] = path == Path::straight    ? carried_on<Path::straight>(row[r], before, by)
               : path == Path::positive  ? carried_on<Path::positive>(row[r], before, by)
               : path == Path::geometric ? carried_on<Path::geometric>(row[r], before, by)
                                         : carried_on<Path::clipped_at_zero>(row[r], before, by);
      add(r, std::fabs(row[r]));
    }
  }
};

}  // namespace modeweave::detail
