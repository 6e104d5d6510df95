// Fits most of the stored cells while the error on the rest falls. Such an attempt can end with a
// component missing, so the next starts the weakest one again. The best model is then polished on
// all the cells. Along the way, components that the penalty has killed get another chance.
#include <cmath>

#include "models/cp/observed_model.hpp"
#include "sparse/select.hpp"

namespace modeweave::detail {
namespace {

// Fewer held-out cells than this say too little.
constexpr double kLeastHeldOut = 100;
constexpr std::uint64_t kPolishIterations = 2;
// An attempt ends after this many iterations that do not lower its error by kProgress of itself.
constexpr std::uint64_t kPatience = 8;
constexpr double kProgress = 1e-3;
// Or after this many that raise it, and lower the training error by less than kCreep of itself.
constexpr std::uint64_t kPatienceOverfitting = 3;
constexpr double kCreep = 0.05;
// Another attempt follows one that lowered the best error by this share.
constexpr double kWorthwhile = 0.02;

template <class T>
class Completion final : public ObservedModel<T> {
  using Model = ObservedModel<T>;
  using Model::engine_, Model::fit_, Model::rank_;

 public:
  Completion(Engine<T>& engine, const Fit& fit) : Model(engine, fit) {
    const CpOptions& options = fit_.options;
    searching_ = options.missing == Missing::unknown && options.tol > 0 &&
                 options.max_iters > 2 * kPolishIterations &&
                 options.validation * fit_.count(*fit_.cells) >= kLeastHeldOut;
  }

  void start() override {
    hold_out_cells();
    Model::start();
    if (searching_) this->back_up();
  }

  double end_iteration(std::span<const double> history) override {
    const double error_before = this->training_error();
    if (searching_) this->expect_error_on(split_.held_out);
    const double fit = this->learn_noise();
    std::vector<double> fits(history.begin(), history.end());
    fits.push_back(fit);
    const bool revives = is_time_to_revive(fits.size(), error_before);
    if (searching_)
      judge(fits.size(), this->has_settled(fits, fit_.options.tol), revives,
            this->training_error() > (1 - kCreep) * error_before);
    if (revives) {
      revival_ = {fits.size(), this->training_error()};
      this->start_again(this->dead_components(), fit_.seed() + fits.size());
    }
    return fit;
  }

  [[nodiscard]] std::optional<StopReason> reason_to_stop(std::span<const double> history,
                                                         double tol) const override {
    if (search_.last_iteration == 0)
      return searching_ ? std::nullopt
                        : Model::reason_to_stop(history.subspan(revival_.iteration), tol);
    if (history.size() < search_.last_iteration) return std::nullopt;
    return static_cast<StopReason>(search_.reason);
  }

  // With no cells held out, a lenient start would win by fitting noise. So it must be exact, with
  // no more unknowns than cells.
  [[nodiscard]] double merit(std::span<const double> history) const override {
    double unknowns = 1;
    for (const Index dimension : engine_.shape()) unknowns += dimension - 1;
    const bool is_determined = unknowns * static_cast<double>(rank_) <= fit_.count(*fit_.cells);
    const bool is_exact = is_determined && 1 - history.back() < kExactError;
    if (is_exact && !fit_.options.starts) return HUGE_VAL;
    if (std::isfinite(search_.best_error)) return -search_.best_error;
    return is_exact || !this->is_lenient() ? history.back() : -HUGE_VAL;
  }

  // The search runs in float32 unless the fit is close, and the polish in float64.
  [[nodiscard]] bool needs_float64(std::span<const double> history) const override {
    return history.back() > kCloseFit || search_.last_iteration != 0;
  }

  void hand_over(SavedState& state) override {
    keep_state(state);
    if (state.cursor() != nullptr) search_.last_iteration == 0 ? hold_out_cells() : end_search();
  }

  void keep_state(SavedState& state) override {
    this->keep_momentum(state);
    state.keep(&revival_);
    state.keep(&overfitting_);
    state.keep(&search_);
    Model::keep_state(state);
    if (!std::isfinite(search_.best_error)) return;
    this->swap_with_backup();
    for (std::size_t mode = 0; mode < engine_.shape().size(); ++mode)
      state.keep_factor(engine_, mode, rank_, Moment::mean);
    Model::keep_state(state);
    this->swap_with_backup();
  }

  // Version 1 went by one process's rows, and by sums of squares rather than their means.
  void migrate(ByteCursor& state) override {
    if (fit_.team.size() > 1)
      refuse("it is of an older release, and must be resumed in one process");
    search_ = state.next<Search>();
    hold_out_cells();
    for (double* error : {&search_.best_error, &search_.attempt_error, &search_.error_before})
      *error /= std::max(fit_.count(split_.held_out), 1.0);
    Model::migrate(state);
    if (state.remaining() == 0) return;
    this->swap_with_backup();
    Model::migrate(state);
    this->swap_with_backup();
  }

  void reopen(std::vector<double>& history) override {
    hold_out_cells();
    if (search_.last_iteration == 0) return;
    if (!searching_ || search_.reason != static_cast<std::uint64_t>(StopReason::max_iters) ||
        search_.last_iteration >= fit_.options.max_iters)
      return end_search();
    history.resize(std::exchange(search_.last_iteration, 0) - kPolishIterations);
    return_to_best();
  }

 private:
  struct Search {
    double best_error = HUGE_VAL;
    double attempt_error = HUGE_VAL;  // This attempt's best.
    std::uint64_t improved_at = 0;
    double error_before = HUGE_VAL;    // The best before this attempt.
    std::uint64_t last_iteration = 0;  // Zero until the search ends.
    std::uint64_t reason = 0;
  };

  // The held-out error, and how many times in a row it rose while the training error crept down.
  struct Overfitting {
    double error = HUGE_VAL;
    std::uint64_t iterations = 0;
  };

  struct Revival {
    std::uint64_t iteration = 0;
    double error = HUGE_VAL;
  };

  // It is, once progress has slowed, if the last revival paid.
  [[nodiscard]] bool is_time_to_revive(std::uint64_t done, double error_before) const {
    const CpOptions& options = fit_.options;
    const double error = this->training_error();
    return options.tol > 0 && !is_penalised(options) && options.frozen.empty() &&
           search_.last_iteration == 0 && done + kPatience < options.max_iters &&
           error > (1 - kWorthwhile) * error_before && error < (1 - kWorthwhile) * revival_.error &&
           !this->is_exact() && !this->dead_components().empty();
  }

  // It does if the held-out errors are more than twice the size of the others.
  [[nodiscard]] bool overfits() const override {
    return std::isfinite(search_.best_error) && search_.best_error > 4 * this->training_error();
  }

  void hold_out_cells() {
    if (!searching_) return;
    split_ = hold_out(*fit_.cells, fit_.options.validation, fit_.options.seed, fit_.threads);
    this->train_on(&split_.kept);
  }

  void return_to_best() {
    this->restart_momentum();
    overfitting_ = {};
    this->swap_with_backup();
    this->back_up();
  }

  void end_search() {
    searching_ = false;
    this->train_on(nullptr);
  }

  void judge(std::uint64_t done, bool settled, bool revives, bool creeps) {
    const double error = this->error_on(split_.held_out);
    overfitting_ = {
        error, creeps && !revives && error > overfitting_.error ? overfitting_.iterations + 1 : 0};
    if (error < search_.best_error) {
      search_.best_error = error;
      this->back_up();
    }
    if (error < search_.attempt_error * (1 - kProgress)) {
      search_.attempt_error = error;
      search_.improved_at = done;
    }
    if (revives) {
      search_.improved_at = done;
      return;
    }
    const bool stalled =
        done >= search_.improved_at + kPatience || overfitting_.iterations >= kPatienceOverfitting;
    const bool out_of_time = done + kPolishIterations >= fit_.options.max_iters;
    if (!settled && !stalled && !out_of_time) return;
    return_to_best();
    const bool gained = search_.best_error < (1 - kWorthwhile) * search_.error_before;
    if (!out_of_time && !this->is_exact() && gained && fit_.options.frozen.empty() &&
        this->dead_components().empty()) {
      this->start_again({}, fit_.seed() + done);
      search_.error_before = search_.best_error;
      search_.attempt_error = HUGE_VAL;
      return;
    }
    end_search();
    search_.last_iteration = done + kPolishIterations;
    search_.reason = static_cast<std::uint64_t>(settled   ? StopReason::converged
                                                : stalled ? StopReason::validation
                                                          : StopReason::max_iters);
  }

  bool searching_ = false;
  SplitTensor split_;
  Search search_;
  Revival revival_;
  Overfitting overfitting_;
};

}  // namespace

template <class T>
std::unique_ptr<CpMethod<T>> make_completion(Engine<T>& engine, const Fit& fit) {
  return std::make_unique<Completion<T>>(engine, fit);
}
MODEWEAVE_INSTANTIATE_METHOD(make_completion);

}  // namespace modeweave::detail
