// The surprise of one cell under a CP model, and the mode that is most at odds with the others.
#pragma once

#include "core/shape.hpp"
#include "modeweave/scoring.hpp"
#include "objective/surprise.hpp"

namespace modeweave::detail {

// A factor, with Scorer's summary of it.
struct JudgedMode {
  MatrixView<double> factor;
  const double *sums, *means, *variances, *average, *shares;
  double average_share, unseen_share, entropy;
  bool is_zero_if_unseen;

  // Multiplies `terms` by the index's row, from column `first`.
  MODEWEAVE_SHARED void apply_row(std::int64_t index, std::size_t first, std::size_t count,
                                  double* terms) const {
    const bool is_zero = index == kUnseenIndex && is_zero_if_unseen;
    const std::ptrdiff_t step = index >= 0 ? factor.col_stride : 1;
    const double* const row = index >= 0               ? factor.data + index * factor.row_stride
                              : index == kEveryIndex   ? sums
                              : index == kAverageIndex ? average
                                                       : means;
    for (std::size_t r = 0; r < count; ++r)
      terms[r] = is_zero ? 0 : terms[r] * row[static_cast<std::ptrdiff_t>(first + r) * step];
  }

  [[nodiscard]] MODEWEAVE_SHARED double share_of(std::int64_t index) const {
    return index >= 0               ? shares[index]
           : index == kUnseenIndex  ? unseen_share
           : index == kAverageIndex ? average_share
                                    : 1;
  }
};

inline constexpr double kBackOff = 0.01;

// Mixes in a little of what a cell would get if the modes were independent.
MODEWEAVE_SHARED double smoothed(double model_value, double independent_value) {
  return at_least((1 - kBackOff) * at_least(model_value, 0) + kBackOff * independent_value, 1e-300);
}

struct CellJudge {
  std::size_t order, rank;
  const double* weights;
  JudgedMode modes[kMaxOrder];
  double events;
  Surprise distance;

  CellIndices cells;
  const double* observed;  // Null if each cell is one event.
  double *surprise, *expected;
  std::int32_t* reason;

  MODEWEAVE_SHARED void judge(std::size_t i) const {
    std::int64_t cell[kMaxOrder];
    double share = 1;
    for (std::size_t m = 0; m < order; ++m) {
      cell[m] = cells.data[static_cast<std::ptrdiff_t>(i) * cells.row_stride +
                           static_cast<std::ptrdiff_t>(m) * cells.col_stride];
      share *= modes[m].share_of(cell[m]);
    }
    const Sums sums = sums_at(cell);
    double oddness[kMaxOrder];
    if (observed == nullptr) {
      judge_event(i, cell, share, sums, oddness);
    } else {
      judge_value(i, share, sums, oddness);
    }
    // An unseen label is always the most at odds, and a stand-in for many labels never is.
    double oddest = -HUGE_VAL;
    reason[i] = 0;
    for (std::size_t m = 0; m < order; ++m) {
      const double found = cell[m] >= 0              ? oddness[m]
                           : cell[m] == kUnseenIndex ? HUGE_VAL
                                                     : -HUGE_VAL;
      if (found > oddest) {
        oddest = found;
        reason[i] = static_cast<std::int32_t>(m);
      }
    }
  }

 private:
  // The model's value, and its mean and variance over each mode's other labels.
  struct Sums {
    double value;
    double means[kMaxOrder];
    double variances[kMaxOrder];
  };

  [[nodiscard]] MODEWEAVE_SHARED Sums sums_at(const std::int64_t* cell) const {
    constexpr std::size_t kColumns = 16;
    Sums sums{};
    for (std::size_t first = 0; first < rank; first += kColumns) {
      const std::size_t count = rank - first < kColumns ? rank - first : kColumns;
      double terms[kColumns];
      double without[kMaxOrder][kColumns];  // Each mode's row.
      for (std::size_t r = 0; r < count; ++r) terms[r] = weights[first + r];
      for (std::size_t m = 0; m < order; ++m) {
        for (std::size_t r = 0; r < count; ++r) without[m][r] = terms[r];
        modes[m].apply_row(cell[m], first, count, terms);
        for (std::size_t k = 0; k < m; ++k) modes[m].apply_row(cell[m], first, count, without[k]);
      }
      for (std::size_t r = 0; r < count; ++r) sums.value += terms[r];
      for (std::size_t m = 0; m < order; ++m) {
        double mean = 0;
        double variance = 0;
        for (std::size_t r = 0; r < count; ++r) {
          mean += without[m][r] * modes[m].means[first + r];
          variance += without[m][r] * without[m][r] * modes[m].variances[first + r];
        }
        sums.means[m] += mean;
        sums.variances[m] += variance;
      }
    }
    return sums;
  }

  // A mode is at odds as far as its label, given the others, is less likely than its labels tend to
  // be.
  MODEWEAVE_SHARED void judge_event(std::size_t i, const std::int64_t* cell, double share,
                                    const Sums& sums, double* oddness) const {
    const double rate = smoothed(sums.value, events * share);
    surprise[i] = at_least(std::log(events) - std::log(rate), 0);
    expected[i] = distance.loss.expected(rate);
    for (std::size_t m = 0; m < order; ++m) {
      const double rest = smoothed(sums.means[m] * static_cast<double>(modes[m].factor.rows),
                                   events * share / modes[m].share_of(cell[m]));
      oddness[m] = std::log(rest) - modes[m].entropy;
    }
  }

  // A mode is at odds as far as the value would be ordinary for another of its labels.
  MODEWEAVE_SHARED void judge_value(std::size_t i, double share, const Sums& sums,
                                    double* oddness) const {
    const bool counts =
        distance.is_likelihood && !distance.has_dispersion && modes[0].is_zero_if_unseen;
    expected[i] = distance.loss.expected(counts ? at_least(sums.value, smoothed(0, events * share))
                                                : sums.value);
    const double x = std::isnan(observed[i]) ? expected[i] : observed[i];
    surprise[i] = std::isnan(observed[i]) ? 0 : distance.of_value(x, expected[i]);
    for (std::size_t m = 0; m < order; ++m) {
      const double mean = sums.means[m];
      const double deviation = distance.noise * (distance.has_dispersion ? mean : 1);
      const double noise = distance.is_likelihood && !distance.has_dispersion
                               ? std::fabs(mean)
                               : deviation * deviation;
      oddness[m] = -std::fabs(x - distance.loss.expected(mean)) /
                   std::sqrt(noise + sums.variances[m] + 1e-300);
    }
  }
};

}  // namespace modeweave::detail
