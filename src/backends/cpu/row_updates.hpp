// Applies the rules to rows in this process's memory, from many threads.
#pragma once

#include "backends/cpu/slice_bands.hpp"
#include "engine/engine.hpp"

namespace modeweave::detail {

// Totals that each slot keeps apart. They are added in slot order, so timing changes no bits.
class SlotTotals {
 public:
  SlotTotals(std::size_t slots, std::size_t count) : slots_(slots), count_(count) {}

  double* of(std::size_t slot);
  [[nodiscard]] std::vector<double> sum() const;

 private:
  std::vector<Buffer<double>> slots_;
  std::size_t count_;
};

// For any rule but PosteriorStep and Extrapolation. `sums` lies as `rows` does, and Rescale needs
// none.
template <class T>
UpdateSummary apply_to_rows(const RowUpdate& rule, Rows<T> rows, const T* sums, int threads);

// Only the `counted` rows add to the summary, or all if that is empty.
template <class T>
UpdateSummary extrapolate_rows(const Extrapolation& rule, Rows<T> rows, T* previous,
                               const std::vector<bool>& counted, int threads);

// For the rows of a band, whose equations it spoils. It leaves out those marked with kDeferred.
template <class T>
void apply_to_band(const PosteriorStep& rule, Rows<T> means, Rows<T> variances,
                   const SliceBand& band, double* totals);

// A number of observations.
inline constexpr double kDeferred = -1;

}  // namespace modeweave::detail
