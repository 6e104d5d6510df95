// Fits most of the stored cells while the error on the rest falls. Such an attempt can end with a
// component missing, so the next starts the weakest one again. The best model is then polished on
// all the cells.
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
// Another attempt follows one that lowered the best error by this share.
constexpr double kWorthwhile = 0.02;

template <class T>
class Completion final : public ObservedModel<T> {
  using Model = ObservedModel<T>;
  using Model::engine_, Model::fit_, Model::rank_;

 public:
  using Model::Model;

  void start() override {
    const CpOptions& options = fit_.options;
    searching_ = options.missing == Missing::unknown && options.tol > 0 &&
                 options.max_iters > 2 * kPolishIterations &&
                 options.validation * fit_.count(*fit_.cells) >= kLeastHeldOut;
    if (searching_) {
      split_ = hold_out(*fit_.cells, options.validation, options.seed, fit_.threads);
      this->train_on(&split_.kept);
    }
    Model::start();
    if (searching_) this->back_up();
  }

  double end_iteration(std::span<const double> history) override {
    const double fit = this->learn_noise();
    const std::uint64_t done = history.size() + 1;
    if (searching_)
      judge(done, !history.empty() && std::abs(fit - history.back()) < fit_.options.tol);
    return fit;
  }

  [[nodiscard]] std::optional<StopReason> reason_to_stop(std::span<const double> history,
                                                         double tol) const override {
    if (search_.last_iteration == 0)
      return searching_ ? std::nullopt : Method::reason_to_stop(history, tol);
    if (history.size() < search_.last_iteration) return std::nullopt;
    return static_cast<StopReason>(search_.reason);
  }

  void keep_state(SavedState& state) override {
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
    for (double* error : {&search_.best_error, &search_.attempt_error, &search_.error_before})
      *error /= std::max(fit_.count(split_.held_out), 1.0);
    Model::migrate(state);
    if (state.remaining() == 0) return;
    this->swap_with_backup();
    Model::migrate(state);
    this->swap_with_backup();
  }

  void reopen(std::vector<double>& history) override {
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

  void return_to_best() {
    this->swap_with_backup();
    this->back_up();
  }

  void end_search() {
    searching_ = false;
    this->train_on(nullptr);
  }

  void judge(std::uint64_t done, bool settled) {
    const double error = this->error_on(split_.held_out);
    if (error < search_.best_error) {
      search_.best_error = error;
      this->back_up();
    }
    if (error < search_.attempt_error * (1 - kProgress)) {
      search_.attempt_error = error;
      search_.improved_at = done;
    }
    const bool stalled = done >= search_.improved_at + kPatience;
    const bool out_of_time = done + kPolishIterations >= fit_.options.max_iters;
    if (!settled && !stalled && !out_of_time) return;
    return_to_best();
    const bool exact = search_.best_error < 1e-5 * this->size_of(split_.held_out);
    const bool gained = search_.best_error < (1 - kWorthwhile) * search_.error_before;
    if (!out_of_time && !exact && gained && fit_.options.frozen.empty()) {
      this->replace_weakest(fit_.options.seed + done);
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
};

}  // namespace

template <class T>
std::unique_ptr<CpMethod<T>> make_completion(Engine<T>& engine, const Fit& fit) {
  return std::make_unique<Completion<T>>(engine, fit);
}
MODEWEAVE_INSTANTIATE_METHOD(make_completion);

}  // namespace modeweave::detail
