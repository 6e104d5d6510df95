// A cell's surprise is the strongest of three signs, each the logarithm of a ratio: its labels'
// rarity and activity together, its own burst, and how much less likely the model finds it than its
// labels alone would be. To that it adds the logarithm of one plus its count's surprise.
#include <algorithm>
#include <cmath>

#include "analysis/count_tails.hpp"
#include "analysis/watch_state.hpp"

namespace modeweave {

using namespace detail;

namespace {

struct Evidence {
  double surprise = 0;
  Sign sign = Sign::none;
  std::int32_t column = -1;
  double usual = 0;
  double observed = 0;

  bool operator<(const Evidence& other) const { return surprise < other.surprise; }
};

}  // namespace

Scores Watch::bursts(const WindowCounts& counts, double window_hours) const {
  check_window_counts(counts, state_.labels.size());
  const std::vector<LabelNorms> norms = norms_of(state_);
  const CellHabits habits(state_.habits, state_.clock[Clock::serial]);
  Scores scores;
  for (std::size_t row = 0; row < counts.counts.size(); ++row) {
    double expected = expected_at(norms, counts, row);
    // A habit is the peak of an hour. Only what it can explain is excused.
    if (counts.counts[row] > expected) {
      const double habit = habits.of(counts.labels, row);
      const double excused = window_hours > 1 && habit > 0 ? expected + habit : habit;
      expected = std::max(expected, std::min(excused, counts.counts[row]));
    }
    scores.expected.push_back(expected);
    scores.surprise.push_back(count_surprise(spread(), counts.counts[row], expected));
  }
  return scores;
}

Alerts Watch::alerts(const WindowCounts& counts, double window_hours) const {
  const Scores tails = bursts(counts, window_hours);
  const WindowCells cells(counts);
  const std::vector<LabelNorms> norms = norms_of(state_);
  const std::vector<Rarity> rarities(norms.begin(), norms.end());
  const double days = std::max(state_.clock[Clock::days], 1e-9);
  const double hours = std::max(window_hours, 1.0);
  const CellHabits habits(state_.habits, state_.clock[Clock::serial]);
  Alerts found;
  for (std::size_t row = 0; row < counts.counts.size(); ++row) {
    const std::size_t cell = cells.cell_of_row[row];
    Evidence rarity;
    Evidence burst;
    for (std::size_t m = 0; m < norms.size(); ++m) {
      const std::int64_t label = counts.labels(row, m);
      const auto column = static_cast<std::int32_t>(m);
      if (const double own = rarities[m].of(label); own > rarity.surprise)
        rarity = {own, norms[m].knows(label) ? Sign::rare_label : Sign::new_label, column,
                  rarities[m].typical_standing() / days, rarities[m].standing(label) / days};
      for (const Activity k : {kEvents, kPartners}) {
        const double now = cells.activities[m][k][cell];
        double usual = hours * norms[m].usual(label, k);
        if (now <= usual) continue;
        usual = std::max(usual, norms[m].habit(label, k));
        burst = std::max(
            burst, {std::log(now / usual), k == kEvents ? Sign::many_events : Sign::many_partners,
                    column, usual, now});
      }
    }
    Evidence strongest = std::max(rarity, burst);
    strongest.surprise = rarity.surprise + burst.surprise;
    const double count = counts.counts[row];
    const double expected = tails.expected[row];
    if (tails.surprise[row] > kBurstSurprise)
      strongest = std::max(
          strongest, {std::log(count / std::max(expected, 1.0)), Sign::burst, -1, expected, count});
    if (const double odds = counts.independent[row] / expected;
        odds > std::exp(strongest.surprise)) {
      // A combination is less of a surprise for each day of the last week that had it.
      const auto repeats = static_cast<double>(habits.days_with(counts.labels, row));
      strongest = std::max(strongest, {std::log(odds) / (1 + repeats), Sign::odd_combination, -1,
                                       expected, counts.independent[row]});
    }
    found.surprise.push_back(strongest.surprise + std::log1p(tails.surprise[row]));
    if (strongest.surprise < 1) strongest = {0, Sign::none, -1, expected, count};
    found.sign.push_back(strongest.sign);
    found.column.push_back(strongest.column);
    found.usual.push_back(strongest.usual);
    found.observed.push_back(strongest.observed);
  }
  return found;
}

}  // namespace modeweave
