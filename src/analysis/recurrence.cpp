// Each component of the whole fit must turn up in both halves of the data, at some rank. And either
// the halves agree at this very rank, or the core is consistent, since components of like size take
// turns to enter a half's model. The weakest component decides.
#include "analysis/diagnostics.hpp"
#include "analysis/rank_choice.hpp"
#include "core/random.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/columns.hpp"
#include "sparse/select.hpp"

namespace modeweave::detail {
namespace {

// Congruences. Two halves both carry noise, so they agree less than a half and the whole.
constexpr double kSame = 0.8;
constexpr double kRecurs = 0.9;
constexpr std::size_t kSplits = 3;
// With fewer samples in the first mode, the longest one is halved.
constexpr Index kEnoughSamples = 20;
// The search ends after this many ranks in a row fail. A half is fitted as far ahead.
constexpr std::size_t kLookAhead = 3;

// Of each of a's components with the most alike in b.
std::vector<double> best_congruences(const CpModel<double>& a, const CpModel<double>& b,
                                     std::size_t skipped) {
  std::vector<double> best(a.weights.size());
  for (std::size_t pair = 0; pair < best.size() * b.weights.size(); ++pair) {
    const std::size_t r = pair % best.size();
    const std::size_t s = pair / best.size();
    double product = 1;
    for (std::size_t mode = 0; mode < a.factors.size(); ++mode) {
      double sums[3] = {0, 1e-300, 1e-300};
      for (std::size_t i = 0; mode != skipped && i < a.factors[mode].rows(); ++i) {
        sums[0] += a.factors[mode](i, r) * b.factors[mode](i, s);
        sums[1] += std::pow(a.factors[mode](i, r), 2);
        sums[2] += std::pow(b.factors[mode](i, s), 2);
      }
      if (mode != skipped) product *= std::abs(sums[0]) / std::sqrt(sums[1] * sums[2]);
    }
    if (a.weights[r] > 0 && b.weights[s] > 0) best[r] = std::max(best[r], product);
  }
  return best;
}

struct Half {
  Bitif cells;
  std::map<std::size_t, CpModel<double>> models = {};  // By their ranks' places.

  [[nodiscard]] double recurrence(const CpModel<double>& whole, std::size_t mode) const {
    std::vector<double> best(whole.weights.size());
    for (const auto& [place, model] : models)
      std::ranges::transform(best, best_congruences(whole, model, mode), best.begin(),
                             std::ranges::max);
    return std::ranges::min(best);
  }
};

std::vector<Half> halves_of(const Bitif& tensor, std::size_t mode, std::uint64_t seed,
                            int threads) {
  std::vector<Half> halves;
  for (std::size_t split = 0; split < kSplits; ++split) {
    ModeOrder places = natural_order(tensor.shape[mode]);
    std::ranges::sort(places, {}, [&](std::size_t i) { return mix(mix(mix(seed) + split) + i); });
    for (const std::size_t side : {0, 1}) {
      halves.push_back({select(tensor, threads, [&](Batch& entries, bool* keep) {
        for (std::size_t i = 0; i < entries.count; ++i)
          keep[i] = places[entries.index[mode][i]] % 2 == side;
      })});
    }
  }
  return halves;
}

}  // namespace

std::size_t recurring_rank(const RankEngines& engines, const Bitif& tensor,
                           const std::vector<std::size_t>& ranks, std::size_t predicting,
                           CpOptions options, int threads) {
  const std::size_t mode =
      tensor.shape[0] >= kEnoughSamples ? 0 : shortest_first(tensor.shape).back();
  options.progress = {};
  options.validation = 0;
  options.goal = Goal::components;
  // A learnt penalty splits a component into twins, which then agree.
  if (learns_penalty(options)) options.reg = 0;
  CpOptions of_half = options;
  options.starts = options.starts.value_or(4);
  of_half.starts = of_half.starts.value_or(2);
  // A half's samples are scattered, so they have a sign but no shape.
  for (Constraint& own : of_half.constraints) {
    if (own.mode == mode) own = {mode, own.nonnegative || own.simplex};
  }
  std::vector<Half> halves = halves_of(tensor, mode, options.seed, threads);
  if (std::ranges::any_of(halves, [&](const Half& half) {
        return measure_values(half.cells, threads).squared_norm == 0;
      }))
    return 0;
  const auto passes = [&](std::size_t n) {
    for (Half& half : halves) {
      for (std::size_t k = n; k < std::min(n + kLookAhead, ranks.size()); ++k) {
        ++of_half.seed;
        if (!half.models.contains(k)) half.models[k] = engines.fit(half.cells, ranks[k], of_half);
      }
    }
    const CpModel<double> whole = engines.fit(tensor, ranks[n], options);
    std::size_t agree = 0;
    std::size_t recur = 0;
    for (std::size_t first = 0; first < halves.size(); first += 2) {
      const Half& a = halves[first];
      const Half& b = halves[first + 1];
      agree += std::min(std::ranges::min(best_congruences(a.models.at(n), b.models.at(n), mode)),
                        std::ranges::min(best_congruences(b.models.at(n), a.models.at(n), mode))) >=
                       kSame
                   ? 1
                   : 0;
      recur += std::min(a.recurrence(whole, mode), b.recurrence(whole, mode)) >= kRecurs ? 1 : 0;
    }
    // Filling gaps from the model would flatter its core.
    return 2 * recur > kSplits &&
           (2 * agree > kSplits ||
            (options.missing == Missing::zero &&
             core_consistency(engines.make, tensor, whole.view(), threads) >= 100 * kRecurs));
  };
  if (passes(predicting)) return ranks[predicting];
  std::size_t found = 0;
  for (std::size_t n = 0, failures = 0; n < predicting && failures < kLookAhead; ++n) {
    failures = passes(n) ? 0 : failures + 1;
    if (failures == 0) found = ranks[n];
  }
  return found;
}

}  // namespace modeweave::detail
