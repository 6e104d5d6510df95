// The cheap methods come first, and show whether square roots help. On a large array, the dear ones
// then compete on a block from its middle, and only the best few go on.
#include <algorithm>
#include <numeric>

#include "analysis/fill_methods.hpp"

namespace modeweave::detail {
namespace {

using Kind = Filler::Kind;

// An array with fewer cells is tested several times over, and one with twice as many is large.
constexpr std::size_t kTrialCells = 300'000;
constexpr std::size_t kMostFolds = 5;
constexpr std::size_t kFinalists = 2;
constexpr int kBlendSteps = 10;
constexpr Index kLongestLearntTube = 1024;

double root_mean_square(const std::vector<double>& errors) {
  return std::sqrt(std::inner_product(errors.begin(), errors.end(), errors.begin(), 0.0) /
                   static_cast<double>(errors.size()));
}

// Copies of an array, each with some known cells hidden.
class Trial {
 public:
  Trial(const GappyArray& x, const FillTools& tools) : x_(x) {
    const bool is_testable = x.gaps() != 0 && x.gaps() != x.cells.size();
    const std::size_t folds = std::clamp<std::size_t>(kTrialCells / x.cells.size(), 1, kMostFolds);
    for (std::size_t fold = 0; is_testable && fold < folds; ++fold) {
      std::vector<std::size_t> hidden = cells_to_hide(x, kMostFolds * tools.seed + fold);
      if (hidden.empty()) continue;
      GappyArray rest = x;
      for (const std::size_t cell : hidden) rest.cells[cell] = std::nan("");
      folds_.emplace_back(std::move(hidden), FillRunner(std::move(rest), tools));
    }
  }

  [[nodiscard]] bool is_empty() const { return folds_.empty(); }

  [[nodiscard]] std::vector<double> errors_of(const Filler& method) {
    std::vector<double> errors;
    for (auto& [hidden, runner] : folds_) {
      const GappyArray filled = runner.run(method);
      for (const std::size_t cell : hidden) errors.push_back(filled.cells[cell] - x_.cells[cell]);
    }
    return errors;
  }

 private:
  const GappyArray& x_;
  std::vector<std::pair<std::vector<std::size_t>, FillRunner>> folds_;
};

std::vector<Filler> dear_methods(const GappyArray& x, bool takes_roots, const FillTools& tools) {
  std::vector<Filler> methods = {{Kind::cp, 0, takes_roots}};
  for (std::size_t axis = 0; x.shape.size() > 2 && axis < x.shape.size(); ++axis) {
    methods.push_back({Kind::tubal_fft, axis, takes_roots});
    if (x.shape[axis] <= kLongestLearntTube)
      methods.push_back({Kind::tubal_learnt, axis, takes_roots});
  }
  if (x.cells.size() < 2 * kTrialCells || methods.size() <= kFinalists) return methods;
  const GappyArray block = x.middle(kTrialCells / 2);
  Trial heat(block, tools);
  std::vector<std::pair<double, std::size_t>> places;
  for (std::size_t i = 0; i < methods.size(); ++i)
    places.emplace_back(heat.is_empty() ? 0 : root_mean_square(heat.errors_of(methods[i])), i);
  std::ranges::sort(places);
  std::vector<Filler> finalists;
  for (std::size_t i = 0; i < kFinalists; ++i) finalists.push_back(methods[places[i].second]);
  return finalists;
}

struct Blend {
  std::vector<double> weights;
  double rmse = HUGE_VAL;
};

// Adds whichever method helps most, a few times over. Such coarse weights fit little noise.
Blend best_blend(const std::vector<std::vector<double>>& errors) {
  Blend best;
  std::vector<double> votes(errors.size());
  std::vector<double> sum(errors[0].size());
  std::vector<double> next(sum.size());
  for (int step = 1; step <= kBlendSteps; ++step) {
    std::pair<double, std::size_t> chosen{HUGE_VAL, 0};
    for (std::size_t method = 0; method < errors.size(); ++method) {
      std::ranges::transform(sum, errors[method], next.begin(), std::plus{});
      chosen = std::min(chosen, {root_mean_square(next) / step, method});
    }
    std::ranges::transform(sum, errors[chosen.second], sum.begin(), std::plus{});
    ++votes[chosen.second];
    if (!(chosen.first < best.rmse)) continue;
    best = {votes, chosen.first};
    for (double& weight : best.weights) weight /= step;
  }
  return best;
}

}  // namespace

Filled fill_by_best_blend(const GappyArray& x, const FillTools& tools,
                          const std::function<void(std::size_t, double)>& progress) {
  std::vector<Filler> methods;
  std::vector<std::vector<double>> errors;
  Filled result;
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
    for (const Filler& method : dear_methods(x, takes_roots, tools)) test(method);
    // Data that is a sum of products is one no longer once its roots are taken.
    if (takes_roots && x.cells.size() < 2 * kTrialCells) test({Kind::cp});
    blend = best_blend(errors);
  }

  FillRunner runner(x, tools);
  result.cells.resize(x.cells.size());
  for (std::size_t i = 0; i < methods.size(); ++i) {
    result.methods[i].weight = blend.weights[i];
    if (blend.weights[i] == 0) continue;
    const GappyArray filled = runner.run(methods[i]);
    for (std::size_t cell = 0; cell < x.cells.size(); ++cell)
      result.cells[cell] += blend.weights[i] * filled.cells[cell];
  }
  std::ranges::stable_sort(result.methods, {}, [](const FillMethod& method) {
    return std::pair(-method.weight, method.rmse);
  });
  result.expected_rmse = blend.rmse;
  return result;
}

}  // namespace modeweave::detail
