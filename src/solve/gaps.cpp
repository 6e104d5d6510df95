#include "solve/gaps.hpp"

#include <iomanip>

#include "solve/heuristics.hpp"

namespace modeweave::detail {
namespace {

// Fewer held-out cells than this say too little, so a check then pools a few splits.
constexpr double kLeastHeldOut = 100;
// An error that rests on fewer cells than this says nothing.
constexpr double kFewCells = 20;

// A Verdict's sums over the held-out cells. With d for a value and e for its estimate, both less
// the mean, they are of 1, the mean, d e, e^2, the sizes of d and d - e, and the last one's square.
// A size is a square, but a robust loss means to miss the outliers that would decide those.
enum Sum : std::uint8_t {
  kCells,
  kMeans,
  kProducts,
  kEstimates,
  kValues,
  kErrors,
  kErrorSquares,
  kSums
};

// Calls visit(value, model's value, entries, place) for each cell.
template <class Visit>
void compare(const Evaluator& model, const Bitif& cells, const Visit& visit) {
  for_each_block(cells, [&](const Batch& entries) {
    double values[kBlockRoom];
    model(entries, values);
    for (std::size_t i = 0; i < entries.count; ++i) visit(entries.value[i], values[i], entries, i);
  });
}

}  // namespace

Gaps::Gaps(const Bitif& cells, GapOptions options, Team& team, int threads)
    : cells_(cells),
      options_(std::move(options)),
      loss_{options_.loss, 1},
      team_(team),
      threads_(threads),
      values_(joint_scale(measure_values(cells, threads), team)) {}

double Gaps::count(const Bitif& part) const { return team_.sum(static_cast<double>(part.nnz)); }

Trace Gaps::drive(const Factory& make, const std::function<Evaluator()>& evaluator,
                  const Search& search, const Control& control) {
  const double held_out = is_on("hold_out") ? options_.validation * count(cells_) : 0;
  if (held_out >= kLeastHeldOut && options_.goal == Goal::prediction)
    return predict(make, evaluator, search, control);
  const bool converges = options_.goal == Goal::components;
  Search plain = search;
  if (!converges || held_out == 0) plain.escapes.clear();
  const auto on = [&](const Bitif& cells) {
    return [&](std::size_t start, bool in_float32) -> Solver& {
      return make({cells, start, in_float32, converges});
    };
  };
  Verdict pooled{0, std::vector<double>(kSums)};
  double fitted = 0;  // The squared errors that as many of the other cells have.
  Search quick = plain;
  quick.starts = 1;
  quick.escapes.clear();
  quick.stop.tol *= 10;
  for (std::uint64_t fold = 0; held_out >= kFewCells && pooled.sums[kCells] < kLeastHeldOut;
       ++fold) {
    split_ = hold_out(cells_, options_.validation, options_.seed + fold, threads_);
    detail::drive(on(split_.kept), quick, {control.max_iters, {}, control.check_interrupt}, team_);
    const Evaluator model = evaluator();
    std::ranges::transform(pooled.sums, judge(model, split_.held_out, {}), pooled.sums.begin(),
                           std::plus{});
    const std::vector<double> own = judge(model, split_.kept, {});
    fitted += own[kErrors] / own[kCells] * count(split_.held_out);
  }
  // It overfits if it loses, or if its held-out errors matter and are far above the others.
  const double baseline = pooled.sums[kValues];
  if (!(pooled.sums[kErrors] <=
        std::min(baseline, std::max(2 * fitted, 0.01 * baseline)) + rounding(pooled.sums)))
    return predict(make, evaluator, search, control);
  // Components can still be far from their end where the fit creeps over a saddle.
  if (converges && held_out != 0) plain.tightening = 0.01;
  Trace trace = detail::drive(on(cells_), plain, control, team_);
  trace.settings["goal"] = converges ? "components" : "prediction";
  conclude(pooled.sums);
  return trace;
}

Trace Gaps::predict(const Factory& make, const std::function<Evaluator()>& evaluator, Search search,
                    const Control& control) {
  split_ = hold_out(cells_, options_.validation, options_.seed, threads_);
  search.splits = {&split_};
  std::optional<LabelScales> found;
  if (!options_.scalable.empty() && is_on("label_scales"))
    found.emplace(split_.kept, options_.scalable, values_.scale, team_);
  if (found && found->matter()) {
    divided_ = found->divide(cells_, threads_);
    divided_split_ = hold_out(divided_, options_.validation, options_.seed, threads_);
    search.splits.push_back(&divided_split_);
    search.starts =
        options_.counts_starts ? 2 * search.starts : round_up(search.starts, std::size_t{2});
  }
  const std::size_t ways = search.splits.size();
  const auto rests_on_few = [](const std::vector<double>& sums) {
    return sums[kErrors] * sums[kErrors] < kFewCells * sums[kErrorSquares];
  };
  const Evaluator nothing = [](const Batch& cells, double* values) {
    std::fill_n(values, cells.count, 0);
  };
  const bool has_heavy_tail = ways != 1 && rests_on_few(judge(nothing, cells_, {}));
  search.judge = [&](std::size_t start) {
    const Evaluator model = evaluator();
    const bool is_divided = start % ways != 0;
    Verdict verdict{HUGE_VAL,
                    judge(model, split_.held_out,
                          is_divided ? found->multipliers(unexplained(model, divided_split_.kept))
                                     : ByLabel{})};
    // Where a few cells decide the error, the values as they are would be safe only by luck.
    const double errors = verdict.sums[kErrors];
    const bool is_luck = !is_divided && (has_heavy_tail || rests_on_few(verdict.sums)) &&
                         errors > 0.01 * verdict.sums[kValues];
    // They must also win by a standard error.
    const double margin = is_divided ? 0 : std::sqrt(verdict.sums[kErrorSquares]);
    if (ways != 1) verdict.score = is_luck ? std::numeric_limits<double>::max() : errors + margin;
    return verdict;
  };
  // A large fit can afford escapes only once, and the divided values gain more by them.
  search.is_impatient = search.starts == ways;
  bool may_escape = true;
  for (Move& escape : search.escapes) {
    escape.apply = [&, apply = escape.apply](Solver& solver, const Situation& now) {
      return may_escape && apply(solver, now);
    };
  }
  const auto in_turn = [&](std::size_t start, bool in_float32) -> Solver& {
    may_escape = search.starts != ways || start + 1 == ways;
    return make({start % ways != 0 ? divided_ : cells_, start / ways, in_float32, false});
  };
  Trace trace = detail::drive(in_turn, search, control, team_);
  if (found && trace.start % ways != 0) {
    scales = found->get();
    scales.unexplained = unexplained(evaluator(), divided_);
    multipliers = found->multipliers(scales.unexplained);
  }
  trace.settings["goal"] = "prediction";
  trace.settings["noise"] = multipliers.empty() ? "even" : "by label";
  conclude(trace.verdict.sums);
  // A loss that charges little for too high a value, as gamma does, can lose even where it knows.
  if (validation && !has_lost && is_likelihood(loss_.kind))
    decide(judge(evaluator(), cells_, multipliers));
  return trace;
}

double Gaps::size_of(double error) const {
  return traits_of(loss_.kind).delta_in_deviations != 0 ? std::abs(error) : error * error;
}

// Where all the values are alike, a model can lose by this much alone.
double Gaps::rounding(const std::vector<double>& sums) const {
  return sums[kCells] > 0 ? sums[kCells] * size_of(1e-9 * sums[kMeans] / sums[kCells]) : 0;
}

std::vector<double> Gaps::judge(const Evaluator& model, const Bitif& part,
                                const ByLabel& row_multipliers) const {
  const double mean = mean_and_deviation(split_.kept, values_.scale, team_).first;
  std::vector<double> sums(kSums);
  compare(model, part, [&](double value, double own, const Batch& cells, std::size_t i) {
    const double d = value * values_.scale - mean;
    const double e =
        loss_.expected(own * product_at(row_multipliers, cells, i)) * values_.scale - mean;
    const double error = size_of(d - e);
    const std::array<double, kSums> terms{1, mean, d * e, e * e, size_of(d), error, error * error};
    std::ranges::transform(sums, terms, sums.begin(), std::plus{});
  });
  team_.sum(sums);
  return sums;
}

double Gaps::unexplained(const Evaluator& model, const Bitif& part) const {
  double sums[2] = {};
  compare(model, part, [&](double value, double own, const Batch&, std::size_t) {
    sums[0] += std::pow((value - loss_.expected(own)) * values_.scale, 2);
    sums[1] += std::pow(value * values_.scale, 2);
  });
  team_.sum(sums);
  return sums[1] > 0 ? sums[0] / sums[1] : 0;
}

std::pair<double, double> Gaps::fit_of(const Evaluator& model) const {
  double loss = 0;
  if (is_likelihood(loss_.kind)) {
    compare(model, cells_, [&](double value, double own, const Batch&, std::size_t) {
      loss += loss_.terms(value, own).loss;
    });
  }
  return {1 - std::sqrt(unexplained(model, cells_)), -team_.sum(loss)};
}

void Gaps::conclude(const std::vector<double>& sums) {
  if (sums.size() != kSums || !(sums[kCells] > 0)) return;
  const auto typical = [&](Sum sum) {
    const double mean = sums[sum] / sums[kCells];
    return (size_of(2) == 2 ? mean : std::sqrt(mean)) / values_.scale;
  };
  validation = {typical(kErrors), typical(kValues)};
  decide(sums);
}

void Gaps::decide(const std::vector<double>& sums) {
  has_lost = !(sums[kErrors] <= sums[kValues] + rounding(sums));
  const double slope = sums[kProducts] / sums[kEstimates];
  held_out_slope_ = slope > 0 ? std::min(slope, 0.5) : 0;
}

// The least-squares line through the known cells, but no steeper than held-out cells allowed.
Gaps::Fallback Gaps::fallback_for(const Evaluator& model) const {
  double means[2] = {};
  compare(model, cells_, [&](double value, double own, const Batch&, std::size_t) {
    means[0] += value * values_.scale;
    means[1] += own * values_.scale;
  });
  team_.sum(means);
  for (double& mean : means) mean /= count(cells_);
  double sums[2] = {};
  compare(model, cells_, [&](double value, double own, const Batch&, std::size_t) {
    sums[0] += (value * values_.scale - means[0]) * (own * values_.scale - means[1]);
    sums[1] += std::pow(own * values_.scale - means[1], 2);
  });
  team_.sum(sums);
  // Odds are not linear in the mean.
  const bool has_slope = sums[0] > 0 && loss_.expected(2) == 2;
  const double slope = has_slope ? held_out_slope_ * std::min(sums[0] / sums[1], 1.0) : 0;
  return {slope, loss_.model_value((means[0] - slope * means[1]) / values_.scale)};
}

std::string Gaps::warning(bool fell_back) const {
  const auto [error, baseline] = validation.value_or(Validation{});
  const std::string cause =
      error <= baseline ? "the fit was worse than the mean on the known cells"
                        : concat("on held-out cells the fit's error was ", std::setprecision(3),
                                 error, ", and the mean's only ", baseline);
  return cause + (fell_back ? ", so the model has fallen back towards the mean"
                            : ", so it predicts nothing");
}

}  // namespace modeweave::detail
