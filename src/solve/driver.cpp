#include "solve/driver.hpp"

#include <chrono>

#include "solve/heuristics.hpp"

namespace modeweave::detail {
namespace {

// The iterations that are kept for polishing, after held-out cells and after other attempts.
constexpr std::size_t kPolishOnAllCells = 2;
constexpr std::size_t kPolish = 5;
// Without held-out cells, an attempt ends at this tolerance, and has gained if by ten times that.
constexpr double kAttemptTol = 1e-4;
// It ends sooner if this many more steps like its last would not catch up with the best.
constexpr double kCatchUpSteps = 5;

// Where one start stands.
struct Run {
  std::size_t start = 0;
  bool in_float32 = false;
  bool is_searching = false;
  // No iteration has yet judged the model as it now is.
  bool is_stale = true;
  std::vector<double> history = {};
  std::vector<double> fits = {};
  Iterate last = {};
  double best_score = HUGE_VAL;  // That of the solver's backup.
  double best_fit = 0;
  double score_to_beat = HUGE_VAL;  // The best before this attempt.
  double fit_at_last_move = -HUGE_VAL;
  std::size_t failures = 0;
  Stall stall = {};
  std::size_t search_length = 0;  // In iterations, once it has ended.
  std::size_t search_ending = 0;  // A StopReason.
  std::size_t float32_iterations = 0;
  std::vector<double> move_counts = {};
  Verdict verdict = {};

  void serialize(const Archive& archive) {
    archive("start", start);
    archive("in float32", in_float32);
    archive("is searching", is_searching);
    archive("is stale", is_stale);
    archive("history", history);
    archive("fits", fits);
    archive("objective", last.objective);
    archive("held-out loss", last.held_out);
    archive("resolution", last.resolution);
    archive("is exact", last.is_exact);
    archive("needs float64", last.needs_float64);
    archive("best score", best_score);
    archive("best fit", best_fit);
    archive("score to beat", score_to_beat);
    archive("fit at last move", fit_at_last_move);
    archive("failures", failures);
    stall.serialize(archive.in("stall"));
    archive("search length", search_length);
    archive("search ending", search_ending);
    archive("float32 iterations", float32_iterations);
    archive("moves", move_counts);
    archive("verdict", verdict.score);
    archive("held-out sums", verdict.sums);
  }
};

class Driver {
 public:
  Driver(const SolverFactory& make, const Search& search, const Control& control, Team& team)
      : make_(make), search_(search), control_(control), team_(team) {}

  Trace drive() {
    if (!control_.checkpoint.resumes || !resume()) begin(0);
    do {
      while (run_.is_stale || goes_on()) iterate();
    } while (has_more_to_do());
    if (is_unsaved_) save();
    Settings settings{{"starts", static_cast<std::int64_t>(next_start_)},
                      {"float32_iterations", static_cast<std::int64_t>(run_.float32_iterations)}};
    for (std::size_t i = 0; i < run_.move_counts.size(); ++i) {
      if (run_.move_counts[i] != 0)
        settings[concat("moves/", move(i).name)] = static_cast<std::int64_t>(run_.move_counts[i]);
    }
    const StopReason reason = reason_to_stop().value_or(StopReason::max_iters);
    return {std::move(run_.history), reason, std::move(settings), run_.start, run_.verdict};
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] std::size_t iterations_left() const {
    return control_.max_iters - std::min(run_.history.size(), control_.max_iters);
  }
  [[nodiscard]] bool holds_out() const { return !search_.splits.empty(); }
  [[nodiscard]] const SplitTensor* split() const {
    return holds_out() ? search_.splits[run_.start % search_.splits.size()] : nullptr;
  }
  [[nodiscard]] std::size_t polish_length() const {
    return holds_out() ? kPolishOnAllCells : kPolish;
  }
  [[nodiscard]] bool may_search() const {
    return (holds_out() || !search_.escapes.empty()) && control_.max_iters > 2 * polish_length();
  }
  [[nodiscard]] bool was_held_out() const { return holds_out() && run_.search_length != 0; }
  // Held-out cells choose among the starts, so only the winner needs it.
  [[nodiscard]] bool waits_for_polish() const {
    return was_held_out() && run_.history.size() == run_.search_length && search_.starts > 1;
  }
  [[nodiscard]] const Move& move(std::size_t i) const {
    if (i >= first_opening()) return search_.openings.at(i - first_opening());
    return i < search_.repairs.size() ? search_.repairs[i]
                                      : search_.escapes[i - search_.repairs.size()];
  }
  [[nodiscard]] std::size_t first_opening() const {
    return search_.repairs.size() + search_.escapes.size();
  }
  [[nodiscard]] bool races() const { return search_.race_length != 0 && search_.starts > 1; }

  void make_solver() {
    solver_ = &make_(run_.start, run_.in_float32);
    if (run_.is_searching) solver_->train_on(split());
  }

  void begin(std::size_t start) {
    run_ = {start, search_.precision != Precision::as_asked, may_search()};
    next_start_ = start + 1;
    make_solver();
    if (!makes_move(first_opening(), search_.openings.size())) solver_->start();
  }

  void iterate() {
    for (const std::size_t mode : search_.modes) {
      if (control_.check_interrupt) control_.check_interrupt();
      solver_->update(mode);
    }
    const Iterate& last = run_.last = solver_->end_iteration();
    if (std::isnan(last.fit + last.reported))
      refuse("the fit has diverged; lower the rank, or give a penalty");
    run_.history.push_back(last.reported);
    run_.fits.push_back(last.fit);
    run_.float32_iterations += run_.in_float32 ? 1 : 0;
    run_.is_stale = false;
    // A held-out loss may rise again, so any iteration may be the best.
    if (last.held_out < HUGE_VAL) {
      run_.stall.add(last.held_out, run_.fits);
      keep_if_best();
    }
    is_unsaved_ = !control_.checkpoint.path.empty();
    if (is_unsaved_ && team_.sum(team_.leads() && Clock::now() >= save_due_ ? 1 : 0) != 0) save();
    if (control_.progress) control_.progress(run_.history.size(), last.reported);
  }

  void keep_if_best() {
    if (!(run_.last.score() < run_.best_score)) return;
    run_.best_score = run_.last.score();
    run_.best_fit = run_.fits.back();
    solver_->back_up();
  }

  // Makes any move that is due. It goes by the run alone, so a resumed fit decides alike.
  bool goes_on() {
    if (run_.in_float32 && run_.last.needs_float64 && iterations_left() != 0) change_to_float64();
    if (races() && !has_winner_ && run_.history.size() >= search_.race_length) return false;
    const bool may_repair = run_.search_length == 0 && iterations_left() > Stall::kPatience;
    if (may_repair && makes_move(0, search_.repairs.size())) return true;
    if (run_.is_searching) {
      if (const std::optional<StopReason> ending = end_of_attempt()) end_attempt(*ending);
      if (run_.is_searching) return true;
      if (waits_for_polish()) return false;
    }
    Plateau last = search_.stop;
    last.tol *= search_.tightening;
    const bool has_ended = reason_to_stop() && (!has_winner_ || search_.tightening == 1 ||
                                                last.is_reached(run_.fits, run_.last.resolution));
    const bool ends = !run_.is_stale && (has_ended || iterations_left() == 0);
    const bool is_late = ends || iterations_left() <= 1 || was_held_out();
    if (run_.in_float32 && search_.precision == Precision::float32_first && is_late)
      change_to_float64();
    return run_.is_stale || !ends;
  }

  bool makes_move(std::size_t first, std::size_t count) {
    const Situation now{run_.history.size(), run_.fits, run_.fit_at_last_move, run_.failures};
    for (std::size_t i = first; i < first + count; ++i) {
      if (!is_on(move(i).name) || !move(i).apply(*solver_, now)) continue;
      run_.move_counts.resize(first_opening() + search_.openings.size());
      ++run_.move_counts[i];
      run_.fit_at_last_move = run_.fits.empty() ? 0 : run_.fits.back();
      run_.fits.clear();
      run_.stall = {};
      return true;
    }
    return false;
  }

  [[nodiscard]] Plateau attempt_stop() const {
    Plateau stop = search_.stop;
    if (!holds_out()) stop.tol = std::max({stop.tol, kAttemptTol, run_.last.resolution});
    return stop;
  }

  [[nodiscard]] std::optional<StopReason> end_of_attempt() const {
    const std::span<const double> fits = run_.fits;
    if (attempt_stop().is_reached(fits, run_.last.resolution)) return StopReason::converged;
    if (run_.stall.is_reached()) return StopReason::validation;
    if (iterations_left() <= polish_length()) return StopReason::max_iters;
    if (fits.size() < 2 || !is_on("abandon_attempts")) return std::nullopt;
    if (holds_out()) {
      const double hope = kCatchUpSteps * std::max(run_.stall.last_gain(), 0.0);
      const bool gives_up =
          search_.is_impatient && run_.last.score() - hope > (1 - kWorthwhile) * run_.score_to_beat;
      return gives_up ? std::optional(StopReason::validation) : std::nullopt;
    }
    const double hope = kCatchUpSteps * std::abs(fits.back() - fits[fits.size() - 2]);
    return run_.last.score() - hope > run_.best_score ? std::optional(StopReason::converged)
                                                      : std::nullopt;
  }

  void end_attempt(StopReason ending) {
    keep_if_best();
    const double bar = holds_out() ? (1 - kWorthwhile) * run_.score_to_beat
                                   : run_.score_to_beat - 10 * attempt_stop().tol;
    run_.failures = run_.best_score < bar ? 0 : run_.failures + 1;
    run_.score_to_beat = run_.best_score;
    if (run_.best_score < HUGE_VAL) solver_->restore_backup();
    run_.fits = {run_.best_fit};
    run_.is_stale = true;
    if (iterations_left() > polish_length() &&
        makes_move(search_.repairs.size(), search_.escapes.size()))
      return;
    if (search_.judge) run_.verdict = search_.judge(run_.start);
    run_.is_searching = false;
    run_.search_length = run_.history.size();
    run_.search_ending = static_cast<std::size_t>(ending);
    solver_->train_on(nullptr);
  }

  [[nodiscard]] std::optional<StopReason> reason_to_stop() const {
    if (was_held_out()) {
      if (run_.history.size() < run_.search_length + kPolishOnAllCells) return std::nullopt;
      return static_cast<StopReason>(run_.search_ending);
    }
    if (!search_.stop.is_reached(run_.fits, run_.last.resolution)) return std::nullopt;
    return StopReason::converged;
  }

  void change_to_float64() {
    State state;
    serialize_solver(Archive::saving(state, false).spending(state));
    run_.in_float32 = false;
    run_.is_stale = true;
    make_solver();
    serialize_solver(Archive::loading(state).spending(state));
  }

  // Begins another start or, after the last, goes back to the best.
  bool has_more_to_do() {
    if (has_winner_) return false;
    const double score = run_.verdict.score < HUGE_VAL ? run_.verdict.score
                         : was_held_out()              ? run_.best_score
                                                       : run_.last.objective;
    const bool is_final = run_.last.is_exact && search_.ends_when_exact;
    const bool is_best = best_.empty() || is_final || score < best_score_;
    if (next_start_ < search_.starts && !is_final) {
      if (is_best) serialize_run(Archive::saving(best_ = {}, true));
      if (is_best) best_score_ = score;
      begin(next_start_);
      return true;
    }
    if (!is_best) serialize_run(Archive::loading(best_));
    best_.clear();
    has_winner_ = search_.starts > 1 || search_.tightening != 1;
    is_unsaved_ |= has_winner_ && !control_.checkpoint.path.empty();
    if (!waits_for_polish()) return search_.tightening != 1 || races();
    if (run_.in_float32) change_to_float64();
    return true;
  }

  void serialize_solver(const Archive& archive) {
    if (run_.best_score < HUGE_VAL) solver_->serialize_backup(archive);
    solver_->serialize(archive.in("model"));
  }

  void serialize_run(const Archive& archive) {
    if (archive.loads()) run_ = {};
    run_.serialize(archive.in("run"));
    if (archive.loads()) {
      const bool is_whole = !run_.history.empty() && (run_.is_stale || !run_.fits.empty()) &&
                            run_.search_ending <= static_cast<std::size_t>(StopReason::validation);
      if (!is_whole) refuse("the file is corrupt: it has no history");
      run_.is_searching &= may_search();
      run_.move_counts.resize(first_opening() + search_.openings.size());
      make_solver();
    }
    serialize_solver(archive);
  }

  void serialize(const Archive& archive) {
    serialize_run(archive);
    archive("next start", next_start_);
    archive("has winner", has_winner_);
    archive("best score", best_score_);
    archive("best", best_);
  }

  void save() {
    constexpr int kWorkPerSave = 9;  // So saving takes at most a tenth of the time.
    const Clock::time_point started = Clock::now();
    State state;
    serialize(Archive::saving(state, true));
    control_.checkpoint.write(std::move(state), *solver_, team_);
    const Clock::time_point ended = Clock::now();
    save_due_ = ended + kWorkPerSave * (ended - started);
    is_unsaved_ = false;
  }

  // Returns false if there is no such file.
  bool resume() {
    try {
      make_solver();
      const State state = control_.checkpoint.read(*solver_, team_);
      if (state.empty()) return false;
      serialize(Archive::loading(state));
    } catch (const std::invalid_argument& error) {
      refuse("cannot resume from ", control_.checkpoint.path.string(), ": ", error.what());
    }
    // A search that only ran out of iterations goes on from its best model, if it now has more.
    const bool was_cut_short =
        run_.search_ending == static_cast<std::size_t>(StopReason::max_iters);
    if (was_cut_short && run_.best_score < HUGE_VAL && iterations_left() > polish_length() &&
        may_search()) {
      run_.search_length = run_.search_ending = 0;
      run_.verdict = {};
      run_.is_searching = run_.is_stale = true;
      run_.score_to_beat = HUGE_VAL;
      solver_->train_on(split());
      solver_->restore_backup();
    }
    return true;
  }

  const SolverFactory& make_;
  const Search& search_;
  const Control& control_;
  Team& team_;
  Solver* solver_ = nullptr;
  Run run_;
  std::size_t next_start_ = 1;
  State best_;  // The best of the earlier starts.
  double best_score_ = 0;
  bool has_winner_ = false;
  Clock::time_point save_due_;
  bool is_unsaved_ = false;
};

}  // namespace

Trace drive(const SolverFactory& make, const Search& search, const Control& control, Team& team) {
  if (control.checkpoint.resumes && control.checkpoint.path.empty())
    refuse("resume needs a checkpoint file");
  return Driver(make, search, control, team).drive();
}

void require_nonzero(ValueScale values) {
  if (values.squared_norm == 0) refuse("the tensor is all zeros: there is nothing to fit");
}

}  // namespace modeweave::detail
