// A watch learns a day at a time. A cell in a flood or a scan weighs little, and so does one with a
// rare label, until it has become a habit.
#include <algorithm>
#include <cmath>

#include "analysis/count_tails.hpp"
#include "analysis/watch_state.hpp"
#include "core/errors.hpp"
#include "core/interrupts.hpp"

namespace modeweave {

using namespace detail;

namespace {

// Activity is a flood past this many times the usual, and past twice the habit.
constexpr double kFlood = 4;
// The surprise, in nats, at which a cell is remembered.
constexpr double kNoted = 4.6;
// The labels that hold this share of the standing are rare. Their rows weigh next to nothing, which
// still lets the model place them.
constexpr double kRareShare = 0.03;
constexpr double kTrustInTheRare = 1e-5;
constexpr std::size_t kMostNotedADay = 4096;

class Learner {
 public:
  Learner(WatchState& state, const WindowCounts& given)
      : state_(state),
        clock_(state.clock),
        given_(given),
        cells_(given),
        habits_(state.habits, clock_[Clock::serial]),
        weights_(cells_.rows.size(), 1),
        trust_(state.labels.size(), weights_) {
    for (std::size_t m = 0; m < state.labels.size(); ++m) {
      std::size_t rows = state.labels[m].rows();
      for (const std::size_t row : cells_.rows)
        rows = std::max(rows, static_cast<std::size_t>(given.labels(row, m)) + 1);
      Matrix<double> longer(rows, LabelColumn::size, 0);
      std::copy_n(state.labels[m].data(), state.labels[m].rows() * LabelColumn::size,
                  longer.data());
      state.labels[m] = std::move(longer);
    }
  }

  // The model has seen these cells, so their rates are known only once all the days are in.
  void learn_past() {
    std::vector<std::pair<Day, double>> serials;
    for (const Day& day : days()) {
      if (clock_[Clock::serial] != 0) doubt_floods(day, norms_of(state_));
      serials.emplace_back(day, learn_labels(day));
    }
    const std::vector<LabelNorms> norms = norms_of(state_);
    for (const auto& [day, serial] : serials) gather_for_spread(day, norms);
    learn_spread(false);
    for (const auto& [day, serial] : std::span(serials).last(std::min(serials.size(), kWeek)))
      note(surprising_cells(day, norms), serial);
    state_.habits = habits_.table(state_.labels.size());
  }

  std::vector<double> learn_news(double forget) {
    // The rates are the model's from before all these days, so they go with its norms.
    const std::vector<Day> all = days();
    std::vector<Noted> noted;
    for (const std::vector<LabelNorms> norms = norms_of(state_); const Day& day : all) {
      doubt_floods(day, norms);
      noted.push_back(surprising_cells(day, norms));
      gather_for_spread(day, norms);
    }
    fade(forget);
    for (std::size_t n = 0; n < all.size(); ++n) {
      if (n != 0) {
        std::fill(&weights_[all[n].begin], weights_.data() + all[n].end, 1.0);
        doubt_floods(all[n], norms_of(state_));
      }
      doubt_bursts(noted[n]);
      doubt_rare_labels(all[n]);
      note(std::move(noted[n]), learn_labels(all[n]));
    }
    learn_spread(true);
    state_.habits = habits_.table(state_.labels.size());
    std::vector<double> by_row;
    for (const std::size_t cell : cells_.cell_of_row) {
      double least = 1;
      for (const std::vector<double>& own : trust_) least = std::min(least, own[cell]);
      by_row.push_back(weights_[cell] * least);
    }
    return by_row;
  }

 private:
  struct Day {
    double date;
    std::size_t begin, end;  // Of its cells.
  };
  struct Surprising {
    double surprise;
    std::size_t cell;
    double expected;  // Zero if a label is new.
  };
  using Noted = std::vector<Surprising>;

  [[nodiscard]] std::int64_t label(std::size_t cell, std::size_t m) const {
    return given_.labels(cells_.rows[cell], m);
  }
  [[nodiscard]] std::int64_t hour(std::size_t cell) const {
    return given_.windows[cells_.rows[cell]];
  }
  [[nodiscard]] Overdispersion spread() const {
    return {clock_[Clock::clumping], clock_[Clock::drift]};
  }

  [[nodiscard]] bool is_known(std::size_t cell, const std::vector<LabelNorms>& norms) const {
    for (std::size_t m = 0; m < norms.size(); ++m) {
      if (!norms[m].knows(label(cell, m))) return false;
    }
    return true;
  }

  [[nodiscard]] std::vector<Day> days() const {
    std::vector<Day> all;
    for (std::size_t cell = 0; cell < cells_.rows.size(); ++cell) {
      const double date = std::floor(static_cast<double>(hour(cell)) / 24);
      if (all.empty() || all.back().date != date) all.push_back({date, cell, cell});
      ++all.back().end;
    }
    return all;
  }

  void fade(double forget) {
    for (const auto place : {Clock::days, Clock::hours, Clock::spread_cells})
      clock_[place] *= forget;
    for (Matrix<double>& table : state_.labels) {
      for (std::size_t i = 0; i < table.rows(); ++i) {
        for (double& sum : std::span(&table(i, 0), LabelColumn::serial)) sum *= forget;
      }
    }
  }

  void doubt_floods(const Day& day, const std::vector<LabelNorms>& norms) {
    check_interrupt();
    for (std::size_t cell = day.begin; cell < day.end; ++cell) {
      for (std::size_t i = 0; i < norms.size() * kActivities; ++i) {
        const std::size_t m = i / kActivities;
        const double now = cells_.activities[m][i % kActivities][cell];
        if (now <= kFlood) continue;
        const double usual = norms[m].usual(label(cell, m), i % kActivities);
        if (now <= kFlood * usual) continue;
        const double habit = norms[m].habit(label(cell, m), i % kActivities);
        if (now > 2 * habit)
          weights_[cell] = std::min(weights_[cell], std::pow(std::max(usual, habit) / now, 2));
      }
    }
  }

  void doubt_rare_labels(const Day& day) {
    const std::vector<LabelNorms> norms = norms_of(state_);
    for (std::size_t m = 0; m < norms.size(); ++m) {
      const Rarity rarity(norms[m]);
      for (std::size_t cell = day.begin; cell < day.end; ++cell) {
        if (rarity.of(label(cell, m)) > -std::log(kRareShare) &&
            norms[m].habit(label(cell, m), kActivities) == 0)
          trust_[m][cell] = kTrustInTheRare;
      }
    }
  }

  [[nodiscard]] Noted surprising_cells(const Day& day, const std::vector<LabelNorms>& norms) const {
    Noted found;
    for (std::size_t cell = day.begin; cell < day.end; ++cell) {
      const double expected = expected_at(norms, given_, cells_.rows[cell]);
      if (cells_.counts[cell] <= expected) continue;
      const double surprise = count_surprise(spread(), cells_.counts[cell], expected);
      if (surprise > kNoted)
        found.push_back({surprise, cell, is_known(cell, norms) ? expected : 0});
    }
    return found;
  }

  void doubt_bursts(const Noted& noted) {
    for (const auto& [surprise, cell, expected] : noted) {
      const double count = cells_.counts[cell];
      if (surprise < kBurstSurprise || expected == 0 || count <= kFlood * std::max(expected, 1.0))
        continue;
      const double habit = habits_.of(given_.labels, cells_.rows[cell]);
      if (count > 2 * habit)
        weights_[cell] = std::min(weights_[cell], std::max({expected, habit, 1.0}) / count);
    }
  }

  void note(Noted noted, double serial) {
    std::ranges::stable_sort(noted, std::greater{}, &Surprising::surprise);
    for (const Surprising& own : std::span(noted).first(std::min(noted.size(), kMostNotedADay)))
      habits_.note(given_.labels, cells_.rows[own.cell], serial, cells_.counts[own.cell]);
  }

  // A day that comes in parts keeps its serial.
  double serial_of(double date) {
    double& serial = clock_[Clock::serial];
    for (std::size_t back = 0; back < std::min(kWeek, static_cast<std::size_t>(serial)); ++back) {
      const double earlier = serial - static_cast<double>(back);
      if (clock_[Clock::dates + place_in_week(earlier)] == date) return earlier;
    }
    clock_[Clock::dates + place_in_week(++serial)] = date;
    ++clock_[Clock::days];
    habits_.begin_day(serial);
    return serial;
  }

  // It gives the day's serial.
  double learn_labels(const Day& day) {
    const double serial = serial_of(day.date);
    for (std::size_t m = 0; m < state_.labels.size(); ++m) {
      for (std::size_t cell = day.begin; cell < day.end; ++cell) {
        double* const row = &state_.labels[m](label(cell, m), 0);
        double& last = row[LabelColumn::serial];
        if (last == 0) row[LabelColumn::hours_before] = clock_[Clock::hours];
        for (last = std::max(last, serial - kWeek); last < serial;) {
          const std::size_t place = place_in_week(++last);
          for (std::size_t k = 0; k <= kActivities; ++k)
            row[LabelColumn::weeks + k * kWeek + place] = 0;
        }
        double* const today = row + LabelColumn::weeks + place_in_week(serial);
        // A label's window counts once, however many cells it has.
        const double share = 1 / cells_.activities[m][kPartners][cell];
        row[LabelColumn::windows] += share;
        for (std::size_t k = 0; k < kActivities; ++k) {
          const double now = cells_.activities[m][k][cell];
          row[LabelColumn::logs + k] += share * std::log(now);
          today[k * kWeek] = std::max(today[k * kWeek], now);
        }
        row[LabelColumn::mass] += weights_[cell];
        row[LabelColumn::credited] += weights_[cell] * trust_[m][cell];
        today[kActivities * kWeek] += weights_[cell];
      }
    }
    for (std::size_t cell = day.begin; cell < day.end; ++cell)
      clock_[Clock::hours] += cell == day.begin || hour(cell) != hour(cell - 1) ? 1 : 0;
    return serial;
  }

  void gather_for_spread(const Day& day, const std::vector<LabelNorms>& norms) {
    for (std::size_t cell = day.begin; cell < day.end; ++cell) {
      if (weights_[cell] != 1 || !is_known(cell, norms)) continue;
      counts_.push_back(cells_.counts[cell]);
      means_.push_back(expected_at(norms, given_, cells_.rows[cell]));
    }
  }

  void learn_spread(bool has_guess) {
    if (counts_.size() < kLeastCountsForOverdispersion) return;
    const Overdispersion found =
        likeliest_spread(counts_, means_, has_guess ? std::optional(spread()) : std::nullopt);
    const auto cells = static_cast<double>(counts_.size());
    const double share = cells / (clock_[Clock::spread_cells] += cells);
    clock_[Clock::clumping] = std::lerp(clock_[Clock::clumping], found.clumping, share);
    clock_[Clock::drift] = std::lerp(clock_[Clock::drift], found.drift, share);
  }

  WatchState& state_;
  std::vector<double>& clock_;
  const WindowCounts& given_;
  WindowCells cells_;
  CellHabits habits_;
  std::vector<double> weights_;             // Of each cell, for its volume.
  std::vector<std::vector<double>> trust_;  // For the rarity of each of its labels.
  std::vector<double> counts_;              // Of the cells that the spread is learnt from.
  std::vector<double> means_;
};

}  // namespace

Watch::Watch(const WindowCounts& past)
    : state_{std::vector<Matrix<double>>(past.labels.cols), {}, std::vector<double>(Clock::size)} {
  check_window_counts(past, past.labels.cols);
  Learner(state_, past).learn_past();
}

Watch::Watch(WatchState state) : state_(std::move(state)) {
  const auto is_within = [](std::span<const double> numbers, double least) {
    return std::ranges::all_of(numbers, [least](double x) { return x >= least && x < 1e15; });
  };
  const auto is_sound = [&](const Matrix<double>& table, std::size_t columns) {
    return table.cols() == columns && is_within({table.data(), table.rows() * columns}, 0);
  };
  bool is_possible = state_.clock.size() == Clock::size && is_within(state_.clock, -1e15) &&
                     is_within(std::span(state_.clock).first(Clock::dates), 0) &&
                     state_.labels.size() <= kMaxOrder &&
                     is_sound(state_.habits, kWeek + state_.labels.size());
  for (const Matrix<double>& table : state_.labels) {
    is_possible = is_possible && is_sound(table, LabelColumn::size);
    for (std::size_t i = 0; is_possible && i < table.rows(); ++i)
      is_possible = table(i, LabelColumn::serial) <= state_.clock[Clock::serial];
  }
  if (!is_possible) refuse("its record of the watched days is impossible");
}

Overdispersion Watch::spread() const {
  return {state_.clock[Clock::clumping], state_.clock[Clock::drift]};
}

std::vector<double> Watch::learn(const WindowCounts& counts, double forget) {
  check_window_counts(counts, state_.labels.size());
  if (!(forget > 0 && forget <= 1))
    refuse("forget is ", forget, ", but must be above 0 and at most 1");
  return Learner(state_, counts).learn_news(forget);
}

}  // namespace modeweave
