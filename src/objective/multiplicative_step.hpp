#pragma once

#include <cstddef>

#include "core/host_device.hpp"

namespace modeweave::detail {

// Chi and Kolda's step for counts, from the MTTKRP of each value over the model's. The totals are
// each column's sum, and then how far it rose.
struct MultiplicativeStep {
  std::size_t rank;
  // No multiplication can revive a zero. A number that wants to grow gets at least this share of an
  // even part of its row's count.
  double least_fraction;
  // The products of the other modes' column sums, and then their inverses.
  const double* coefficients;
  // Whether the engine first multiplies each sum by its number in Moment::boost.
  bool is_boosted = false;

  [[nodiscard]] std::size_t coefficient_count() const { return 2 * rank; }
  [[nodiscard]] MODEWEAVE_SHARED std::size_t total_count() const { return 2 * rank; }

  MODEWEAVE_SHARED static void set_column(std::size_t rank, std::size_t r, double product,
                                          double* out) {
    out[r] = product;
    out[rank + r] = product > 0 ? 1 / product : 0;
  }

  template <class T, class Add>
  MODEWEAVE_SHARED void apply(T* row, const T* ratios, const Add& add) const {
    const double* const inverses = coefficients + rank;
    double count = 0;
    for (std::size_t r = 0; least_fraction != 0 && r < rank; ++r) count += row[r] * coefficients[r];
    const double least = count * least_fraction / static_cast<double>(rank);
    MODEWEAVE_VECTOR_LOOP
    for (std::size_t r = 0; r < rank; ++r) {
      const double growth = ratios[r] * inverses[r];
      const double floor = least * inverses[r] * (growth < 2 ? growth - 1 : 1);
      const auto next = static_cast<T>(row[r] * growth > floor ? row[r] * growth : floor);
      add(r, next);
      // Another process's rows have a growth of zero here, and have not really moved.
      add(rank + r, next > row[r] ? next - row[r] : 0);
      row[r] = next;
    }
  }
};

}  // namespace modeweave::detail
