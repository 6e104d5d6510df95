#include "analysis/watch_state.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/count_tails.hpp"
#include "core/errors.hpp"
#include "objective/cell_judge.hpp"

namespace modeweave::detail {

double habit_in(Week week, double serial) {
  std::ranges::sort(week, std::greater{});
  return week[std::clamp<std::size_t>(static_cast<std::size_t>(serial), 1, kHabitDays) - 1];
}

WindowCells::WindowCells(const WindowCounts& given)
    : cell_of_row(given.counts.size()), activities(given.labels.cols) {
  const CellIndices labels = given.labels;
  const auto compare = [&](std::size_t a, std::size_t b) {
    auto order = given.windows[a] <=> given.windows[b];
    for (std::size_t m = 0; std::is_eq(order) && m < labels.cols; ++m)
      order = labels(a, m) <=> labels(b, m);
    return order;
  };
  const auto is_before = [&](std::size_t a, std::size_t b) { return std::is_lt(compare(a, b)); };
  ModeOrder sorted = natural_order(given.counts.size());
  if (!std::ranges::is_sorted(sorted, is_before)) std::ranges::stable_sort(sorted, is_before);
  for (const std::size_t row : sorted) {
    if (rows.empty() || is_before(rows.back(), row)) {
      rows.push_back(row);
      counts.push_back(0);
    }
    counts.back() += given.counts[row];
    cell_of_row[row] = rows.size() - 1;
  }
  for (std::size_t m = 0; m < labels.cols; ++m) {
    std::vector<std::array<double, kActivities>> sums;
    const auto own = [&](std::size_t cell) -> auto& {
      const auto label = static_cast<std::size_t>(labels(rows[cell], m));
      if (label >= sums.size()) sums.resize(2 * label + 1);
      return sums[label];
    };
    for (std::size_t begin = 0, end = 0; begin < rows.size(); begin = end) {
      for (; end < rows.size() && given.windows[rows[end]] == given.windows[rows[begin]]; ++end) {
        own(end)[kEvents] += counts[end];
        ++own(end)[kPartners];
      }
      for (std::size_t cell = begin; cell < end; ++cell) {
        for (const Activity k : {kEvents, kPartners})
          activities[m][k].push_back(std::max(own(cell)[k], 1.0));
      }
      for (std::size_t cell = begin; cell < end; ++cell) own(cell) = {};
    }
  }
}

LabelNorms::LabelNorms(const Matrix<double>& table, const std::vector<double>& clock)
    : table_(table), clock_(clock) {
  double windows = 1e-300;
  for (std::size_t i = 0; i < table.rows(); ++i) {
    windows += table(i, LabelColumn::windows);
    for (std::size_t k = 0; k < kActivities; ++k)
      average_logs_[k] += table(i, LabelColumn::logs + k);
  }
  for (double& sum : average_logs_) sum /= windows;
}

bool LabelNorms::knows(std::int64_t label) const {
  return std::cmp_less(label, table_.rows()) && table_(label, LabelColumn::serial) != 0;
}

double LabelNorms::usual(std::int64_t label, std::size_t activity) const {
  if (!knows(label)) return std::exp(average_logs_[activity]);
  return std::exp((table_(label, LabelColumn::logs + activity) + average_logs_[activity]) /
                  (table_(label, LabelColumn::windows) + 1));
}

double LabelNorms::habit(std::int64_t label, std::size_t series) const {
  if (!knows(label)) return 0;
  const double now = clock_[Clock::serial];
  const auto idle = static_cast<std::size_t>(now - table_(label, LabelColumn::serial));
  if (idle > kWeek - kHabitDays) return 0;
  Week week;
  std::copy_n(&table_(label, LabelColumn::weeks + series * kWeek), kWeek, week.begin());
  for (std::size_t back = 0; back < idle; ++back)
    week[place_in_week(now - static_cast<double>(back))] = 0;
  return habit_in(week, now);
}

double LabelNorms::standing(std::int64_t label) const {
  if (!knows(label)) return 0;
  return std::max(table_(label, LabelColumn::mass),
                  clock_[Clock::days] * habit(label, kActivities));
}

double LabelNorms::presence(std::int64_t label) const {
  // A label is new only if, at its present rate, it would have been active this often before.
  constexpr double kMissedWindows = 5;
  if (!knows(label)) return 1;
  const double before = table_(label, LabelColumn::hours_before);
  const double since = std::max(clock_[Clock::hours] - before, 1e-9);
  const bool is_new = (table_(label, LabelColumn::windows) - 1) * before / since > kMissedWindows;
  const double trust =
      (table_(label, LabelColumn::credited) + 1e-300) / (table_(label, LabelColumn::mass) + 1e-300);
  return trust * (is_new ? since / clock_[Clock::hours] : 1);
}

Rarity::Rarity(const LabelNorms& norms) {
  for (std::size_t i = 0; i <= norms.size(); ++i)
    standings_.push_back(norms.standing(static_cast<std::int64_t>(i)));
  std::vector<double> sorted = standings_;
  std::ranges::sort(sorted);
  std::vector<double> sums(sorted.size());
  std::inclusive_scan(sorted.begin(), sorted.end(), sums.begin(), std::plus{}, 1.0);
  for (const double own : standings_) {
    const auto above = std::ranges::upper_bound(sorted, 2 * own + 1);
    rarities_.push_back(std::log(sums.back() / sums[above - sorted.begin() - 1]));
  }
  typical_ = sorted[std::ranges::lower_bound(sums, sums.back() / 2) - sums.begin()];
}

CellHabits::CellHabits(const Matrix<double>& table, double serial) : serial_(serial) {
  for (std::size_t i = 0; i < table.rows(); ++i) {
    Key key{};
    for (std::size_t m = 0; m + kWeek < table.cols(); ++m)
      key[m] = static_cast<std::int64_t>(table(i, kWeek + m));
    std::copy_n(&table(i, 0), kWeek, weeks_[key].begin());
  }
}

CellHabits::Key CellHabits::key_of(CellIndices labels, std::size_t row) {
  Key key{};
  for (std::size_t m = 0; m < labels.cols; ++m) key[m] = labels(row, m);
  return key;
}

double CellHabits::of(CellIndices labels, std::size_t row) const {
  const auto found = weeks_.find(key_of(labels, row));
  return found != weeks_.end() ? habit_in(found->second, serial_) : 0;
}

std::size_t CellHabits::days_with(CellIndices labels, std::size_t row) const {
  const auto found = weeks_.find(key_of(labels, row));
  return found != weeks_.end()
             ? kWeek - static_cast<std::size_t>(std::ranges::count(found->second, 0.0))
             : 0;
}

void CellHabits::note(CellIndices labels, std::size_t row, double serial, double count) {
  double& peak = weeks_[key_of(labels, row)][place_in_week(serial)];
  peak = std::max(peak, count);
}

void CellHabits::begin_day(double serial) {
  serial_ = serial;
  for (auto& [key, week] : weeks_) week[place_in_week(serial)] = 0;
  std::erase_if(weeks_, [](const auto& cell) { return std::ranges::max(cell.second) == 0; });
}

Matrix<double> CellHabits::table(std::size_t columns) const {
  Matrix<double> rows(weeks_.size(), kWeek + columns);
  for (double* out = rows.data(); const auto& [key, week] : weeks_) {
    out = std::ranges::copy(week, out).out;
    for (std::size_t m = 0; m < columns; ++m) *out++ = static_cast<double>(key[m]);
  }
  return rows;
}

std::vector<LabelNorms> norms_of(const WatchState& state) {
  std::vector<LabelNorms> norms;
  for (const Matrix<double>& table : state.labels) norms.emplace_back(table, state.clock);
  return norms;
}

void check_window_counts(const WindowCounts& counts, std::size_t columns) {
  const std::size_t rows = counts.labels.rows;
  check_counts(counts.counts, rows);
  if (counts.labels.cols != columns || columns > kMaxOrder)
    refuse("the cells have ", counts.labels.cols, " labels each, but the watch's have ", columns);
  if (counts.windows.size() != rows || counts.expected.size() != rows ||
      counts.independent.size() != rows)
    refuse("each cell needs a window and its two rates");
  for (std::size_t i = 0; i < rows * columns; ++i) {
    const std::int64_t label = counts.labels(i / columns, i % columns);
    if (label < 0 || std::cmp_greater(label, kMaxDimension))
      throw EntryError(i / columns, concat(label, " is no label's index"));
  }
}

double expected_at(const std::vector<LabelNorms>& norms, const WindowCounts& counts,
                   std::size_t row) {
  double presence = 1;
  for (std::size_t m = 0; m < norms.size(); ++m)
    presence = std::min(presence, norms[m].presence(counts.labels(row, m)));
  const double backed_off = std::min(kBackOff * counts.independent[row], counts.expected[row]);
  return std::max((counts.expected[row] - backed_off) / presence + backed_off, 1e-100);
}

}  // namespace modeweave::detail
