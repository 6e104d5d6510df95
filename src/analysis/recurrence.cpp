// Each component of the whole fit must turn up in both halves of the data, at some rank. And either
// the halves agree at this very rank, or the core is consistent, since components of like size take
// turns to enter a half's model. The weakest component decides.
#include "analysis/rank_choice.hpp"
#include "core/random.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/columns.hpp"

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

// It is fitted at a rank only when that is asked for.
class Half {
 public:
  Half(std::unique_ptr<RankData> data, const std::vector<std::size_t>& ranks, CpOptions options)
      : data_(std::move(data)), ranks_(ranks), options_(std::move(options)) {}

  // By its rank's place.
  const CpModel<double>& model(std::size_t place) {
    if (const auto found = models_.find(place); found != models_.end()) return found->second;
    CpOptions own = options_;
    own.seed += place;
    return models_[place] = data_->fit(ranks_[place], own);
  }

  // Whether each of the whole's components is in its model at that place, at one a little further,
  // or at any that it has fitted.
  bool has_all_of(const CpModel<double>& whole, std::size_t place, std::size_t mode) {
    for (std::size_t next = place; next < std::min(place + kLookAhead, ranks_.size()); ++next) {
      model(next);
      std::vector<double> best(whole.weights.size());
      for (const auto& [own, fitted] : models_)
        std::ranges::transform(best, best_congruences(whole, fitted, mode), best.begin(),
                               std::ranges::max);
      if (std::ranges::min(best) >= kRecurs) return true;
    }
    return false;
  }

 private:
  std::unique_ptr<RankData> data_;
  const std::vector<std::size_t>& ranks_;
  CpOptions options_;
  std::map<std::size_t, CpModel<double>> models_;
};

// It asks no more splits than it must.
template <class Holds>
bool in_most_splits(const Holds& holds) {
  std::size_t votes[2] = {};
  for (std::size_t split = 0; 2 * std::max(votes[0], votes[1]) < kSplits; ++split)
    ++votes[holds(split) ? 1 : 0];
  return votes[1] > votes[0];
}

}  // namespace

std::size_t recurring_rank(const RankData& data, const std::vector<std::size_t>& ranks,
                           std::size_t predicting, CpOptions options) {
  const Shape& shape = data.shape();
  const std::size_t mode = shape[0] >= kEnoughSamples ? 0 : shortest_first(shape).back();
  options.progress = {};
  options.validation = 0;
  options.goal = Goal::components;
  // A learnt penalty splits a component into twins, which then agree.
  if (learns_penalty(options)) options.reg = 0;
  // Annealed starts slide into the same minimum, so even their spare components would agree.
  options.anneals = false;
  CpOptions of_half = options;
  options.starts = options.starts.value_or(4);
  of_half.starts = of_half.starts.value_or(2);
  // A half's samples are scattered, so they have a sign but no shape.
  for (Constraint& own : of_half.constraints) {
    if (own.mode == mode) own = {mode, own.nonnegative || own.simplex};
  }
  std::vector<Half> halves;
  for (std::size_t half = 0; half < 2 * kSplits; ++half) {
    ModeOrder places = natural_order(shape[mode]);
    std::ranges::sort(places, {},
                      [&](std::size_t i) { return mix(mix(mix(options.seed) + half / 2) + i); });
    std::vector<bool> is_kept;
    for (const std::size_t place : places) is_kept.push_back(place % 2 == half % 2);
    std::unique_ptr<RankData> part = data.part(mode, is_kept);
    if (!part) return 0;
    of_half.seed += ranks.size();
    halves.emplace_back(std::move(part), ranks, of_half);
  }
  const auto passes = [&](std::size_t n) {
    const bool agree = in_most_splits([&](std::size_t split) {
      const CpModel<double>& a = halves[2 * split].model(n);
      const CpModel<double>& b = halves[2 * split + 1].model(n);
      return std::min(std::ranges::min(best_congruences(a, b, mode)),
                      std::ranges::min(best_congruences(b, a, mode))) >= kSame;
    });
    // Filling gaps from the model would flatter its core.
    if (!agree && options.missing != Missing::zero) return false;
    const CpModel<double> whole = data.fit(ranks[n], options);
    return (agree || data.core_consistency(whole) >= 100 * kRecurs) &&
           in_most_splits([&](std::size_t split) {
             return halves[2 * split].has_all_of(whole, n, mode) &&
                    halves[2 * split + 1].has_all_of(whole, n, mode);
           });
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
