// What a watch remembers, as views of its arrays, and a log's cells as it reads them.
#pragma once

#include <array>
#include <map>

#include "core/shape.hpp"
#include "modeweave/watch.hpp"

namespace modeweave::detail {

// What is seen on this many of the last week's days is a habit.
inline constexpr std::size_t kWeek = 7;
inline constexpr std::size_t kHabitDays = 5;
// From this surprise, in nats, a cell's count is a burst.
inline constexpr double kBurstSurprise = 9.2;
using Week = std::array<double, kWeek>;

// The places in WatchState::clock. Days are those with rows, and `serial` counts them. The dates
// of the last week follow, each at its serial's place in a week.
struct Clock {
  enum { days, hours, serial, clumping, drift, spread_cells, dates, size = dates + kWeek };
};

// A label's activity in a window is its events, and the distinct cells that they are in.
enum Activity : std::size_t { kEvents, kPartners, kActivities };

// The columns of WatchState::labels. The first six fade.
struct LabelColumn {
  enum {
    mass,          // Its cells, each by its weight.
    credited,      // The same, but as the model took them in, with rare labels doubted too.
    windows,       // Those in which it was active.
    hours_before,  // Those that were watched before its first day.
    logs,          // The sums of each activity's logarithms.
    serial = logs + std::size_t{kActivities},  // Of its last day.
    weeks,  // Each activity's daily peaks, and then the daily mass.
    size = weeks + (std::size_t{kActivities} + 1) * kWeek
  };
};

// The level that was reached on enough of the days up to `serial`.
double habit_in(Week week, double serial);

// The distinct cells of some counts, window by window.
struct WindowCells {
  std::vector<std::size_t> rows;  // Each one's first in the counts.
  std::vector<double> counts;
  std::vector<std::size_t> cell_of_row;
  // For each column of labels and each activity, that of each cell's label in its window.
  std::vector<std::array<std::vector<double>, kActivities>> activities;

  explicit WindowCells(const WindowCounts& given);
};

// What one mode's labels are usually like.
class LabelNorms {
 public:
  LabelNorms(const Matrix<double>& table, const std::vector<double>& clock);

  [[nodiscard]] std::size_t size() const { return table_.rows(); }
  [[nodiscard]] bool knows(std::int64_t label) const;
  // Its geometric mean in an hour with events, with one such hour of the average label.
  [[nodiscard]] double usual(std::int64_t label, std::size_t activity) const;
  // Of an activity's daily peak or, after those, of the daily mass.
  [[nodiscard]] double habit(std::int64_t label, std::size_t series) const;
  // Its mass or, if its habit is greater, as if it had always had that.
  [[nodiscard]] double standing(std::int64_t label) const;
  // The model's events of it, over those that it would have had if it had always been trusted.
  [[nodiscard]] double presence(std::int64_t label) const;

 private:
  const Matrix<double>& table_;
  const std::vector<double>& clock_;
  std::array<double, kActivities> average_logs_{};
};

// The share of all the standing that is held by labels not much commoner than this one. So, as in
// Good and Turing's estimate, a new label is no surprise in a mode that has many rare ones.
class Rarity {
 public:
  explicit Rarity(const LabelNorms& norms);

  // Minus the logarithm of that share.
  [[nodiscard]] double of(std::int64_t label) const { return rarities_[place_of(label)]; }
  [[nodiscard]] double standing(std::int64_t label) const { return standings_[place_of(label)]; }
  // Of the label that a cell typically has.
  [[nodiscard]] double typical_standing() const { return typical_; }

 private:
  // A new label's is last.
  [[nodiscard]] std::size_t place_of(std::int64_t label) const {
    return std::min(static_cast<std::size_t>(label), standings_.size() - 1);
  }

  std::vector<double> standings_;
  std::vector<double> rarities_;
  double typical_;
};

// The peak counts of the cells that surprised the model, on each day of the last week.
class CellHabits {
 public:
  CellHabits(const Matrix<double>& table, double serial);

  [[nodiscard]] double of(CellIndices labels, std::size_t row) const;
  [[nodiscard]] std::size_t days_with(CellIndices labels, std::size_t row) const;
  void note(CellIndices labels, std::size_t row, double serial, double count);
  // Forgets what a week before this day left in its place.
  void begin_day(double serial);
  [[nodiscard]] Matrix<double> table(std::size_t columns) const;

 private:
  using Key = std::array<std::int64_t, kMaxOrder>;
  static Key key_of(CellIndices labels, std::size_t row);

  std::map<Key, Week> weeks_;
  double serial_;
};

inline std::size_t place_in_week(double serial) { return static_cast<std::size_t>(serial) % kWeek; }

std::vector<LabelNorms> norms_of(const WatchState& state);
void check_window_counts(const WindowCounts& counts, std::size_t columns);
// The model's, over the time since the cell's newest label appeared.
double expected_at(const std::vector<LabelNorms>& norms, const WindowCounts& counts,
                   std::size_t row);

}  // namespace modeweave::detail
