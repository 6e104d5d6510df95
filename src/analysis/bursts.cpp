// A cell's rate at a tick is its count in the model, over the time in which the model gathered
// that. The modes of time are taken to be independent, as hours and weekdays are.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/count_tails.hpp"
#include "core/errors.hpp"
#include "core/shape.hpp"
#include "modeweave/scoring.hpp"
#include "objective/cell_judge.hpp"

namespace modeweave {

using namespace detail;

WindowRates Scorer::rates(CellIndices cells, std::span<const std::int64_t> window_of_cell,
                          const Windows& windows) const {
  check(cells);
  const std::size_t rank = model_.weights.size();
  const std::size_t clocks = windows.modes.size();
  if (clocks == 0 || windows.exposures.size() != clocks || windows.ticks.cols != clocks ||
      windows.ticks_per_window == 0)
    refuse("windows need a mode of time, with its exposures and ticks");
  if (window_of_cell.size() != cells.rows) refuse("each cell needs a window");
  std::vector<double> whole_exposures;
  for (std::size_t c = 0; c < clocks; ++c) {
    check_mode(windows.modes[c], modes_.size());
    const std::span<const double> seconds = windows.exposures[c];
    whole_exposures.push_back(std::reduce(seconds.begin(), seconds.end()));
    if (seconds.size() != model_.factors[windows.modes[c]].rows || !(whole_exposures[c] > 0))
      refuse("the exposures of mode ", windows.modes[c], " do not match it");
  }

  // What a window multiplies each component by, and then the independent share.
  Matrix<double> scales(windows.ticks.rows / windows.ticks_per_window, rank + 1, 0);
  std::vector<double> terms(rank + 1);
  for (std::size_t tick = 0; tick < scales.rows() * windows.ticks_per_window; ++tick) {
    std::ranges::fill(terms, 1.0);
    double part =
        windows.seconds / static_cast<double>(windows.ticks_per_window) / whole_exposures[0];
    for (std::size_t c = 0; c < clocks; ++c) {
      const auto index = static_cast<std::size_t>(windows.ticks(tick, c));
      const double seconds = index < windows.exposures[c].size() ? windows.exposures[c][index] : 0;
      const std::int64_t known = seconds > 0 ? windows.ticks(tick, c) : kEveryIndex;
      apply_row(windows.modes[c], known, terms.data());
      terms[rank] *= judged(windows.modes[c]).share_of(known);
      part *= seconds > 0 ? whole_exposures[c] / seconds : 1;
    }
    for (std::size_t r = 0; r <= rank; ++r)
      scales(tick / windows.ticks_per_window, r) += part * terms[r];
  }

  WindowRates found;
  for (std::size_t i = 0; i < cells.rows; ++i) {
    const auto window = static_cast<std::size_t>(window_of_cell[i]);
    if (window >= scales.rows()) throw EntryError(i, "there is no such window");
    std::copy_n(&scales(window, 0), rank + 1, terms.begin());
    for (std::size_t m = 0; m < modes_.size(); ++m) {
      if (std::ranges::count(windows.modes, m) != 0) continue;
      apply_row(m, cells(i, m), terms.data());
      terms[rank] *= judged(m).share_of(cells(i, m));
    }
    const double value =
        std::inner_product(model_.weights.begin(), model_.weights.end(), terms.begin(), 0.0);
    found.independent.push_back(events_ * terms[rank]);
    found.expected.push_back(std::max(smoothed(value, found.independent.back()), 1e-100));
  }
  return found;
}

Scores Scorer::bursts(CellIndices cells, std::span<const std::int64_t> window_of_cell,
                      std::span<const double> counts, const Windows& windows) const {
  check_counts(counts, cells.rows);
  Scores scores{{}, rates(cells, window_of_cell, windows).expected, {}};
  for (std::size_t i = 0; i < cells.rows; ++i)
    scores.surprise.push_back(count_surprise(windows.spread, counts[i], scores.expected[i]));
  return scores;
}

}  // namespace modeweave
