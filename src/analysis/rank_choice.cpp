// Stored cells and events can simply be held out. Zeros that are not stored cannot, so least
// squares is tested by bi-cross-validation, with the two longest modes as rows and columns:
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
#include "models/cp/standard_form.hpp"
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
    if (options.missing == Missing::unknown || is_for_counts(options.loss)) {
      const auto divide = is_for_counts(options.loss) ? hold_out_events : hold_out;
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
    if (is_for_counts(model.data.loss)) {
      std::vector<double> weights = model.weights;
      for (double& weight : weights) weight /= kOneHeldIn - 1;
      view.weights = weights;
      return mean_deviance(view, test_, threads_);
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

std::size_t recommend(const std::vector<RankEvidence>& evidence, Loss loss) {
  const double lowest =
      std::ranges::min(evidence, {}, &RankEvidence::held_out_error).held_out_error;
  const double margin =
      is_for_counts(loss) ? 1e-3 * lowest : 0.01 * std::min(lowest, std::abs(1 - lowest));
  const auto close = [&](const RankEvidence& row) {
    return !(row.held_out_error > lowest + margin + 1e-4);
  };
  return std::ranges::find_if(evidence, close)->rank;
}

}  // namespace

RankChoice compare_ranks(const EngineMaker& make_engine, const Bitif& tensor,
                         const std::vector<std::size_t>& ranks, std::size_t seeds,
                         const CpOptions& options, int threads) {
  const HeldOut held_out(tensor, options, threads);
  CpOptions each = options;
  each.progress = {};
  RankChoice choice;
  for (const std::size_t rank : ranks) {
    std::vector<CpModel<double>> models;
    for (std::size_t start = 0; start < seeds; ++start) {
      each.seed = options.seed + start;
      const bool signs = start != 0 && work_of(options) == Work::least_squares;
      const auto factors = signed_start(signs ? tensor.shape : Shape{}, rank, each.seed);
      each.init.clear();
      for (const Matrix<double>& factor : factors) each.init.push_back(factor.view());
      Team alone;
      const Fit fit{rank, each, threads, alone, &held_out.training};
      models.push_back(
          in_standard_form<double>(fit_cp(*make_engine(held_out.training, rank), fit), fit));
    }
    const CpModel<double>& best = *std::ranges::max_element(models, {}, [](const auto& model) {
      return is_for_counts(model.data.loss) ? model.log_likelihood : -model.data.noise;
    });
    double agreement = 0;
    for (const CpModel<double>& other : models)
      agreement += &other == &best ? 0 : factor_match_score(best, other);
    choice.evidence.push_back(
        {rank, best.fit, held_out.error(best, make_engine),
         seeds > 1 ? agreement / static_cast<double>(seeds - 1) : std::nan(""),
         core_consistency(make_engine, held_out.training, best, threads)});
    if (options.progress)
      options.progress(choice.evidence.size(), choice.evidence.back().held_out_error);
  }
  choice.best = recommend(choice.evidence, options.loss);
  return choice;
}

}  // namespace modeweave::detail
