// Fits most of the stored cells while the error on the rest falls. Such an attempt can end with a
// component missing, so the next starts the weakest one again. The best model is then polished on
// all the cells.
#include <cmath>

#include "core/blas.hpp"
#include "cp/columns.hpp"
#include "cp/finish.hpp"
#include "cp/iterate.hpp"
#include "cp/methods.hpp"
#include "cp/observed_model.hpp"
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

class Completion final : public Method {
 public:
  Completion(const SliceBackend& backend, const Bitif& tensor, ValueScale values, const Fit& fit)
      : backend_(backend),
        tensor_(tensor),
        values_(values),
        fit_(fit),
        model_(backend, tensor, values, fit) {
    const CpOptions& options = fit.options;
    searching_ = options.tol > 0 && options.max_iters > 2 * kPolishIterations &&
                 options.validation * static_cast<double>(tensor.nnz) >= kLeastHeldOut;
    if (searching_) {
      split_ = hold_out(tensor, options.validation, options.seed, fit.threads);
      kept_squares_ = squares_of(split_.kept);
    }
    model_.start(data());
    if (searching_) best_ = model_.state();
  }

  void update(std::size_t mode) override { model_.update(data(), mode); }

  double end_iteration(std::span<const double> history) override {
    const double squares = searching_ ? kept_squares_ : values_.squared_norm;
    const double fit = 1 - std::sqrt(model_.learn_noise(data()) / squares);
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
    state.keep(model_.state().data(), model_.state().size());
    // A fit that had too few iterations to search saved no best model.
    if (!state.has_restored_all()) state.keep(best_.data(), best_.size());
  }

  void reopen(std::vector<double>& history) override {
    if (search_.last_iteration == 0) return;
    searching_ &= search_.reason == static_cast<std::uint64_t>(StopReason::max_iters) &&
                  search_.last_iteration < fit_.options.max_iters;
    if (!searching_) return;
    history.resize(std::exchange(search_.last_iteration, 0) - kPolishIterations);
    std::ranges::copy(best_, model_.state().begin());
  }

  RawModel<double> finish(Course course) {
    RawModel<double> model;
    model.course = std::move(course);
    model.fit = 1 - std::sqrt(model_.squared_error(tensor_) / values_.squared_norm);
    model.data_norm = std::sqrt(values_.squared_norm) / values_.scale;
    release(best_);
    std::vector<Matrix<double>> grams;
    for (std::size_t mode = 0; mode < tensor_.order(); ++mode) {
      model.factors.push_back(model_.factor(mode));
      grams.push_back(gram_of(model.factors.back().view(), fit_.threads));
    }
    weigh(model, grams, values_.scale);
    return model;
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

  [[nodiscard]] const Bitif& data() const { return searching_ ? split_.kept : tensor_; }

  [[nodiscard]] double squares_of(const Bitif& part) const {
    const ValueScale own = backend_.measure(part);
    return std::max(own.squared_norm * std::pow(values_.scale / own.scale, 2), 1e-300);
  }

  void judge(std::uint64_t done, bool settled) {
    const double error = model_.squared_error(split_.held_out);
    if (error < search_.best_error) {
      search_.best_error = error;
      std::ranges::copy(model_.state(), best_.begin());
    }
    if (error < search_.attempt_error * (1 - kProgress)) {
      search_.attempt_error = error;
      search_.improved_at = done;
    }
    const bool stalled = done >= search_.improved_at + kPatience;
    const bool out_of_time = done + kPolishIterations >= fit_.options.max_iters;
    if (!settled && !stalled && !out_of_time) return;
    std::ranges::copy(best_, model_.state().begin());
    const bool exact = search_.best_error < 1e-5 * squares_of(split_.held_out);
    const bool gained = search_.best_error < (1 - kWorthwhile) * search_.error_before;
    if (!out_of_time && !exact && gained && fit_.options.frozen.empty()) {
      model_.replace_weakest(split_.kept, fit_.options.seed + done);
      search_.error_before = search_.best_error;
      search_.attempt_error = HUGE_VAL;
      return;
    }
    searching_ = false;
    search_.last_iteration = done + kPolishIterations;
    search_.reason = static_cast<std::uint64_t>(settled   ? StopReason::converged
                                                : stalled ? StopReason::validation
                                                          : StopReason::max_iters);
  }

  const SliceBackend& backend_;
  const Bitif& tensor_;
  ValueScale values_;
  const Fit& fit_;
  ObservedModel model_;
  bool searching_;
  SplitTensor split_;
  double kept_squares_ = 0;
  Search search_;
  Buffer<double> best_;
};

}  // namespace

RawModel<double> fit_observed(const SliceBackend& backend, const Bitif& tensor, const Fit& fit) {
  if (tensor.nnz == 0) refuse("no cell is observed: there is nothing to fit");
  const ValueScale values = backend.measure(tensor);
  require_nonzero(values);
  Completion completion(backend, tensor, values, fit);
  return completion.finish(iterate(completion, {tensor.shape, values, sizeof(double)}, fit));
}

}  // namespace modeweave::detail
