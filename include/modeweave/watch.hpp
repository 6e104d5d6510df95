// A daily watch over a log, beside a CP model of its counts. It knows how busy each label usually
// is, so it can rank what is odd, and keep floods and scans from teaching the model.
#pragma once

#include "modeweave/scoring.hpp"

namespace modeweave {

/// The events of cells in windows of time. A cell may be listed more than once in a window.
struct WindowCounts {
  /// A column for each of the model's modes that is not one of time. A new label has an index of
  /// its own, past the known ones.
  CellIndices labels;
  /// To learn from, these are hours since 1970.
  std::span<const std::int64_t> windows;
  std::span<const double> counts;
  /// From Scorer::rates.
  std::span<const double> expected;
  std::span<const double> independent;
};

enum class Sign : std::int32_t {
  none,
  new_label,
  rare_label,      ///< Its figures are cells a day.
  many_events,     ///< Of one label.
  many_partners,   ///< The distinct cells of one label.
  burst,           ///< Of events in one cell.
  odd_combination  ///< `usual` is the model's rate, and `observed` that of independent labels.
};

/// One item for each row of the counts.
struct Alerts {
  /// In nats. From about 6, a cell is worth a look.
  std::vector<double> surprise;
  /// The strongest sign, the column of the label that it is about or else -1, and its figures.
  std::vector<Sign> sign;
  std::vector<std::int32_t> column;
  std::vector<double> usual;
  std::vector<double> observed;
};

/// Its size follows the labels, and not the days. docs/formats.md describes the arrays.
struct WatchState {
  std::vector<Matrix<double>> labels;
  Matrix<double> habits;
  std::vector<double> clock;
};

class Watch {
 public:
  /// From the hours that a model was fitted to.
  explicit Watch(const WindowCounts& past);
  /// It refuses a state that no watch could have had.
  explicit Watch(WatchState state);

  [[nodiscard]] const WatchState& state() const { return state_; }
  [[nodiscard]] Overdispersion spread() const;

  /// As Scorer::bursts, but a label's rate goes by the time since it appeared, and a cell's count
  /// is expected once it has recurred on five days of the last seven.
  [[nodiscard]] Scores bursts(const WindowCounts& counts, double window_hours) const;
  [[nodiscard]] Alerts alerts(const WindowCounts& counts, double window_hours) const;
  /// Multiplies the past by `forget`, and takes in these hours. It gives the weight that each row
  /// should have in the model, which is 1 unless it is part of a flood or a scan, or has a rare
  /// label.
  std::vector<double> learn(const WindowCounts& counts, double forget);

 private:
  WatchState state_;
};

}  // namespace modeweave
