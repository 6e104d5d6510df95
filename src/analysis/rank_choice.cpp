// Stored cells and events can simply be held out. Zeros that are not stored cannot, so least
// squares on a sparse tensor is tested by bi-cross-validation, with the two longest modes as rows
// and columns:
//
//                    seen columns   other columns
//       other rows  |       fit the model         |
//   held-out rows   | project rows |     test     |
#include "analysis/rank_choice.hpp"

#include <cmath>
#include <numeric>

#include "analysis/diagnostics.hpp"
#include "analysis/scores.hpp"
#include "core/errors.hpp"
#include "core/random.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/start.hpp"
#include "sparse/select.hpp"

namespace modeweave::detail {
namespace {

constexpr Index kOneHeldIn = 5;
// A component with less of its squared norm in the seen columns cannot be projected from them.
constexpr double kLeastSeen = 0.02;

// One index at random from each `group` in a row.
struct Picker {
  std::size_t mode;
  Index group;
  std::uint64_t seed;

  bool operator()(Index index) const { return mix(seed + index / group) % group == index % group; }
};

class HeldOut {
 public:
  HeldOut(const Bitif& tensor, const CpOptions& options, int threads) : threads_(threads) {
    if (options.missing == Missing::unknown || is_likelihood(options.loss)) {
      const auto divide = options.missing == Missing::zero ? hold_out_events : hold_out;
      // Another seed than the one that splits off each fit's own validation cells.
      SplitTensor split = divide(tensor, 1.0 / kOneHeldIn, ~options.seed, threads);
      training = std::move(split.kept);
      test_ = std::move(split.held_out);
    } else {
      split_by_slices(tensor, options.seed);
    }
    values_ = measure_values(test_, threads);
    if (values_.squared_norm == 0 || measure_values(training, threads).squared_norm == 0)
      refuse("the tensor has too few nonzeros to hold some out and choose a rank");
  }

  [[nodiscard]] double error(const CpModel<double>& model, const EngineMaker& make_engine) const {
    CpView<double> view = model.view();
    if (is_likelihood(model.data.loss)) {
      return model.data.missing == Missing::zero
                 ? event_deviance(view, test_, 1.0 / (kOneHeldIn - 1), threads_)
                 : cell_deviance(view, test_, threads_);
    }
    if (!traits_of(model.data.loss).is_quadratic)
      return relative_absolute_error(view, test_, threads_);
    Matrix<double> rows;
    Matrix<double> unseen;
    if (model.data.missing == Missing::zero) {
      Matrix<double> seen = unseen = model.factors[seen_column_.mode];
      for (std::size_t r = 0; r < seen.cols(); ++r) {
        double squares = 0;
        for (Index i = 0; i < seen.rows(); ++i) {
          (seen_column_(i) ? unseen : seen)(i, r) = 0;
          squares += seen(i, r) * seen(i, r);
        }
        for (Index i = 0; squares < kLeastSeen && i < seen.rows(); ++i) seen(i, r) = 0;
      }
      view.factors[seen_column_.mode] = seen.view();
      // Half of the columns cannot outweigh a penalty that was set against them all.
      view.data.reg = view.data.l1 = 0;
      // The held-out rows are scattered, so they have a sign but no shape.
      for (Constraint& own : view.data.constraints)
        own = {own.mode, own.nonnegative || own.simplex};
      rows = project_rows(view, basis_, held_row_.mode, make_engine, threads_);
      view.factors[held_row_.mode] = rows.view();
      view.factors[seen_column_.mode] = unseen.view();
    }
    const std::vector<double> errors =
        squared_slice_errors(view, test_, 0, values_.scale, threads_);
    return std::sqrt(std::reduce(errors.begin(), errors.end()) / values_.squared_norm);
  }

  Bitif training;

 private:
  void split_by_slices(const Bitif& tensor, std::uint64_t seed) {
    const ModeOrder modes = shortest_first(tensor.shape);
    held_row_ = {modes.back(), std::min(kOneHeldIn, tensor.shape[modes.back()]), mix(seed)};
    seen_column_ = {modes[modes.size() - 2], 2, mix(~seed)};
    const auto part = [&](const auto& wanted) {
      return select(tensor, threads_, [&](Batch& entries, bool* keep) {
        for (std::size_t i = 0; i < entries.count; ++i) {
          keep[i] = wanted(held_row_(entries.index[held_row_.mode][i]),
                           seen_column_(entries.index[seen_column_.mode][i]));
        }
      });
    };
    training = part([](bool held, bool) { return !held; });
    basis_ = part([](bool held, bool seen) { return held && seen; });
    test_ = part([](bool held, bool seen) { return held && !seen; });
  }

  int threads_;
  Picker held_row_{};
  Picker seen_column_{};
  Bitif basis_;
  Bitif test_;
  ValueScale values_;
};

// Every fit of one search.
class Fitter {
 public:
  Fitter(const RankEngines& engines, std::size_t seeds, int threads)
      : engines_(engines), seeds_(seeds), threads_(threads) {}

  // The best comes first.
  [[nodiscard]] std::vector<CpModel<double>> from_each_seed(const Bitif& cells, std::size_t rank,
                                                            CpOptions options) const {
    options.progress = {};
    // On dense data, a lone start often stalls, which would pass for disagreement. Elsewhere the
    // seeds take turns at the two kinds of start.
    const bool is_dense = work_of(options) == Work::least_squares && is_mostly_stored(cells);
    options.starts = options.starts.value_or(is_dense ? 2 : 1);
    std::vector<CpModel<double>> models;
    for (std::size_t start = 0; start < seeds_; ++start, ++options.seed) {
      const bool signs = start != 0 && !is_dense && work_of(options) == Work::least_squares;
      const auto factors = signed_start(signs ? cells.shape : Shape{}, rank, options.seed);
      options.svd_start &= start == 0;
      options.init.clear();
      for (const Matrix<double>& factor : factors) options.init.push_back(factor.view());
      models.push_back(engines_.fit(cells, rank, options));
    }
    std::ranges::stable_sort(models, {}, [](const CpModel<double>& model) {
      return is_likelihood(model.data.loss) ? -model.log_likelihood : model.data.noise;
    });
    return models;
  }

  [[nodiscard]] RankEvidence evidence(const Bitif& cells,
                                      const std::vector<CpModel<double>>& models) const {
    const CpModel<double>& best = models.front();
    double agreement = 0;
    for (std::size_t other = 1; other < seeds_; ++other)
      agreement += match(best.view(), models[other].view()).score;
    return {best.weights.size(), best.fit, 0,
            seeds_ > 1 ? agreement / static_cast<double>(seeds_ - 1) : std::nan(""),
            core_consistency(engines_.make, cells, best.view(), threads_)};
  }

 private:
  const RankEngines& engines_;
  std::size_t seeds_;
  int threads_;
};

}  // namespace

std::vector<RankEvidence> compare_ranks(const RankEngines& engines, const Bitif& tensor,
                                        const Bitif* every_cell,
                                        const std::vector<std::size_t>& ranks, std::size_t seeds,
                                        const CpOptions& options, int threads) {
  CpOptions tested = options;
  tested.goal = Goal::prediction;
  if (every_cell != nullptr) {
    tested.missing = Missing::unknown;
    tested.validation = 0;
    tested.svd_start = false;
    if (visits_zeros(options) && !is_likelihood(options.loss)) tested.reg = options.reg.value_or(0);
  }
  const HeldOut held_out(every_cell != nullptr ? *every_cell : tensor, tested, threads);
  const Fitter fitter(engines, seeds, threads);
  std::vector<RankEvidence> evidence;
  for (const std::size_t rank : ranks) {
    const std::vector<CpModel<double>> models =
        fitter.from_each_seed(held_out.training, rank, tested);
    // A learnt penalty keeps the held-out error smooth, but hides what a plain fit does with
    // components that it does not need.
    const bool is_plain = every_cell != nullptr && traits_of(options.loss).is_quadratic;
    RankEvidence& row = evidence.emplace_back(
        is_plain ? fitter.evidence(tensor, fitter.from_each_seed(tensor, rank, options))
                 : fitter.evidence(held_out.training, models));
    row.held_out_error = held_out.error(models.front(), engines.make);
    if (options.progress) options.progress(evidence.size(), row.held_out_error);
  }
  return evidence;
}

}  // namespace modeweave::detail
