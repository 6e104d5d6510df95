// The cheap methods come first, and show whether square roots help. On a large array, the costly
// ones then compete on a block from its middle, and only the best few go on. Any but the usual ones
// must first come near the leader in a quick run.
#include <algorithm>

#include "analysis/blend.hpp"
#include "analysis/fill_methods.hpp"

namespace modeweave::detail {
namespace {

using Kind = Filler::Kind;

constexpr std::size_t kMostFolds = 5;
constexpr std::size_t kFinalists = 2;
constexpr double kNearTheLeader = 1.1;

// Copies of an array, each with some known cells hidden.
class Trial {
 public:
  Trial(const GappyArray& x, const FillTools& tools) : x_(x) {
    const bool is_testable = x.gaps() != 0 && x.gaps() != x.cells.size();
    const std::size_t folds = std::clamp<std::size_t>(kTrialCells / x.cells.size(), 1, kMostFolds);
    for (std::size_t fold = 0; is_testable && fold < folds; ++fold) {
      auto [hidden, gaps] = cells_to_hide(x, kMostFolds * tools.seed + fold, tools.keep_gaps);
      if (hidden.empty()) continue;
      for (const std::size_t gap : gaps) hidden_.gaps.push_back(gap * kMostFolds + fold);
      hidden_.cells.insert(hidden_.cells.end(), hidden.begin(), hidden.end());
      folds_.emplace_back(x, std::move(hidden), tools);
    }
  }

  [[nodiscard]] bool is_empty() const { return folds_.empty(); }
  [[nodiscard]] const HiddenCells& hidden() const { return hidden_; }

  [[nodiscard]] FillMemory take_memory() { return folds_[0].take_memory(); }

  [[nodiscard]] std::vector<double> errors_of(const Filler& method) {
    std::vector<double> errors;
    for (FillRunner& runner : folds_) {
      const GappyArray filled = runner.run(method);
      for (const std::size_t cell : runner.hidden())
        errors.push_back(filled.cells[cell] - x_.cells[cell]);
    }
    return errors;
  }

 private:
  const GappyArray& x_;
  std::vector<FillRunner> folds_;
  HiddenCells hidden_;  // Of all the copies.
};

// They did well on every kind of real data that was tried.
std::vector<Filler> usual_methods(bool has_roots) {
  std::vector<Filler> methods = {{Kind::truncated}, {Kind::balanced_cp, 0, has_roots}};
  if (has_roots) methods.push_back({Kind::truncated, 0, true});
  return methods;
}

Filler briefly(Filler method) {
  method.is_quick = true;
  return method;
}

std::vector<Filler> costly_candidates(const GappyArray& x, bool has_roots, bool takes_roots,
                                      const FillTools& tools) {
  std::vector<Filler> methods = usual_methods(has_roots);
  // Data that is a sum of products is one no longer once its roots are taken.
  methods.push_back({Kind::cp});
  for (std::size_t axis = 0; x.shape.size() > 2 && axis < x.shape.size(); ++axis) {
    methods.push_back({Kind::tubal_fft, axis, takes_roots});
    if (x.shape[axis] <= kLongestLearntTube)
      methods.push_back({Kind::tubal_learnt, axis, takes_roots});
  }
  if (x.cells.size() < 2 * kTrialCells) return methods;
  const GappyArray block = x.middle(kTrialCells / 2);
  Trial screening_round(block, tools);
  std::vector<std::pair<double, std::size_t>> places;
  for (std::size_t i = 0; i < methods.size(); ++i)
    places.emplace_back(screening_round.is_empty()
                            ? 0
                            : root_mean_square(screening_round.errors_of(briefly(methods[i]))),
                        i);
  std::ranges::sort(places);
  std::vector<Filler> finalists;
  for (std::size_t i = 0; i < kFinalists; ++i) finalists.push_back(methods[places[i].second]);
  return finalists;
}

}  // namespace

Tested fill_by_best_blend(const GappyArray& x, const FillTools& tools,
                          const std::function<void(std::size_t, double)>& progress) {
  std::vector<Filler> methods;
  std::vector<std::vector<double>> errors;
  Tested tested;
  Filled& result = tested.filled;
  FillMemory memory;
  Blend blend{{1}, std::nan("")};
  if (Trial trial(x, tools); trial.is_empty()) {
    methods = {{Kind::unfoldings}};
    result.methods = {{methods[0].name(), std::nan("")}};
    result.warnings.emplace_back(
        "too few cells are known to test any method, so the error is unknown");
  } else {
    const auto test = [&](Filler method) {
      methods.push_back(method);
      errors.push_back(trial.errors_of(method));
      result.methods.push_back({method.name(), root_mean_square(errors.back())});
      if (progress)
        progress(methods.size(), std::ranges::min(result.methods, {}, &FillMethod::rmse).rmse);
      return result.methods.back().rmse;
    };
    for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
      test({Kind::interpolation, axis});
      test({Kind::average, axis});
    }
    const double plain = test({Kind::unfoldings});
    const bool has_roots = std::ranges::none_of(x.cells, [](double value) { return value < 0; });
    const bool takes_roots = has_roots && test({Kind::unfoldings, 0, true}) < plain;
    const std::vector<Filler> defaults = usual_methods(has_roots);
    std::vector<std::size_t> usual;
    std::vector<std::pair<double, Filler>> racers;
    for (const Filler& method : costly_candidates(x, has_roots, takes_roots, tools)) {
      if (std::ranges::count(defaults, method) == 0) {
        racers.emplace_back(test(briefly(method)), method);
        continue;
      }
      usual.push_back(methods.size());
      test(method);
    }
    std::ranges::stable_sort(racers, {}, [](const auto& racer) { return racer.first; });
    bool has_tried_shifts = false;
    for (const auto& [rmse, method] : racers) {
      // Patterns that shift are the slowest to show, so the best axis for them always goes on.
      const bool is_owed = method.kind == Kind::tubal_fft && !std::exchange(has_tried_shifts, true);
      if (is_owed ||
          rmse < kNearTheLeader * std::ranges::min(result.methods, {}, &FillMethod::rmse).rmse)
        test(method);
    }
    if (usual.size() < defaults.size()) usual.clear();
    blend = best_blend(errors, usual, trial.hidden().gaps);
    tested.hidden = trial.hidden();
    memory = trial.take_memory();
    tested.errors = blended(errors, blend.weights);
  }

  errors.clear();
  FillRunner runner(x, {}, tools, std::move(memory));
  for (std::size_t i = 0; i < methods.size(); ++i) {
    result.methods[i].weight = blend.weights[i];
    if (blend.weights[i] == 0) continue;
    const GappyArray filled = runner.run(methods[i]);
    result.cells.resize(x.cells.size());
    for (std::size_t cell = 0; cell < x.cells.size(); ++cell)
      result.cells[cell] += blend.weights[i] * filled.cells[cell];
  }
  std::ranges::stable_sort(result.methods, {}, [](const FillMethod& method) {
    return std::pair(-method.weight, method.rmse);
  });
  return tested;
}

}  // namespace modeweave::detail
