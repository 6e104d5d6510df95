// The one search of every model. Each start descends, and moves then try to better it. Its best
// model is polished, on all the cells and in full precision, and the best start wins.
#pragma once

#include <functional>

#include "modeweave/model_kinds.hpp"
#include "solve/checkpoint.hpp"
#include "solve/stopping.hpp"

namespace modeweave::detail {

// An iteration or an attempt has gained if it lowers the loss by this fraction.
inline constexpr double kWorthwhile = 0.02;

// What a move may go by.
struct Situation {
  std::size_t iterations;        // Of this start.
  std::span<const double> fits;  // Since the last move.
  double fit_at_last_move;
  std::size_t failures;  // Attempts in a row that gained nothing.
};

// It changes the solver's model, or else returns false.
struct Move {
  const char* name;
  std::function<bool(Solver&, const Situation&)> apply;
};

enum class Precision {
  as_asked,
  float32_first,            // It ends in float64.
  float32_while_it_serves,  // It goes on in float64 only if the solver asks.
};

// What held-out cells say of a start's best model, before it is polished on them too.
struct Verdict {
  double score = HUGE_VAL;  // If it is finite, the least wins among the starts.
  std::vector<double> sums = {};
};

struct Search {
  ModeOrder modes;  // Those to update, in turn.
  Plateau stop;
  std::size_t starts = 1;
  bool ends_when_exact = true;
  Precision precision = Precision::as_asked;
  // If there are any, the starts take turns to go by their held-out cells.
  std::vector<const SplitTensor*> splits = {};
  std::function<Verdict(std::size_t start)> judge = {};
  // These are sure to gain, so they may follow any iteration. The first that applies is used.
  std::vector<Move> repairs = {};
  // These may lose, so each begins an attempt from the best model, once a descent has ended.
  std::vector<Move> escapes = {};
  // One of these may take the place of the solver's own start.
  std::vector<Move> openings = {};
  // Unless it is zero, the starts race for this many iterations, and only the leader goes on.
  std::size_t race_length = 0;
  // The winner spends its spare iterations on reaching the tolerance times this.
  double tightening = 1;
  // Whether an escape ends as soon as its held-out loss is not on course for a worthwhile gain.
  bool is_impatient = false;
};

// What the caller's options say of a run.
struct Control {
  std::size_t max_iters;
  std::function<void(std::size_t, double)> progress = {};
  std::function<void()> check_interrupt = {};
  Checkpoint checkpoint = {};

  // From CpOptions or TuckerOptions.
  template <class Options>
  static Control of(const Options& options, const Bitif* cells,
                    std::function<Identity(const Solver&)> identity) {
    return {options.max_iters,
            options.progress,
            options.check_interrupt,
            {options.checkpoint, options.resume, std::move(identity), cells}};
  }
};

// Of the start that won. The last iteration left the model that is the result.
struct Trace {
  std::vector<double> history;
  StopReason stop_reason = StopReason::max_iters;
  Settings settings = {};
  std::size_t start = 0;
  Verdict verdict = {};
};

// Gives a new solver, which takes the last one's place. The last is left with the winner's model.
using SolverFactory = std::function<Solver&(std::size_t start, bool in_float32)>;

Trace drive(const SolverFactory& make, const Search& search, const Control& control, Team& team);

void require_nonzero(ValueScale values);

}  // namespace modeweave::detail
