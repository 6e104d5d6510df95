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

class StoredData final : public RankData {
 public:
  StoredData(const RankEngines& engines, Bitif cells, int threads)
      : engines_(engines), cells_(std::move(cells)), threads_(threads) {}

  [[nodiscard]] const Shape& shape() const override { return cells_.shape; }
  [[nodiscard]] CpModel<double> fit(std::size_t rank, const CpOptions& options) const override {
    return engines_.fit(cells_, rank, options);
  }
  [[nodiscard]] double core_consistency(const CpModel<double>& model) const override {
    return detail::core_consistency(engines_.make, cells_, model.view(), threads_);
  }

  [[nodiscard]] std::unique_ptr<RankData> part(std::size_t mode,
                                               const std::vector<bool>& is_kept) const override {
    Bitif kept = select(cells_, threads_, [&](Batch& entries, bool* keep) {
      for (std::size_t i = 0; i < entries.count; ++i) keep[i] = is_kept[entries.index[mode][i]];
    });
    if (measure_values(kept, threads_).squared_norm == 0) return nullptr;
    return stored_data(engines_, std::move(kept), threads_);
  }

 private:
  const RankEngines& engines_;
  Bitif cells_;
  int threads_;
};

}  // namespace

std::unique_ptr<RankData> stored_data(const RankEngines& engines, Bitif cells, int threads) {
  return std::make_unique<StoredData>(engines, std::move(cells), threads);
}

std::vector<CpModel<double>> fits_from_seeds(const RankData& data, bool is_dense, std::size_t rank,
                                             std::size_t seeds, CpOptions options) {
  options.progress = {};
  // On dense data, a lone start often stalls, which would pass for disagreement. Elsewhere the
  // seeds take turns at the two kinds of start.
  const bool is_least_squares = work_of(options) == Work::least_squares;
  options.starts = options.starts.value_or(is_dense && is_least_squares ? 2 : 1);
  std::vector<CpModel<double>> models;
  for (std::size_t start = 0; start < seeds; ++start, ++options.seed) {
    const bool signs = start != 0 && !is_dense && is_least_squares;
    const auto factors = signed_start(signs ? data.shape() : Shape{}, rank, options.seed);
    options.svd_start &= start == 0;
    options.init.clear();
    for (const Matrix<double>& factor : factors) options.init.push_back(factor.view());
    models.push_back(data.fit(rank, options));
  }
  std::ranges::stable_sort(models, {}, [](const CpModel<double>& model) {
    return is_likelihood(model.data.loss) ? -model.log_likelihood : model.data.noise;
  });
  return models;
}

RankEvidence evidence_of(const RankData& data, const std::vector<CpModel<double>>& models) {
  const CpModel<double>& best = models.front();
  double agreement = 0;
  for (const CpModel<double>& other : std::span(models).subspan(1))
    agreement += match(best.view(), other.view()).score;
  return {best.weights.size(), best.fit, 0,
          models.size() > 1 ? agreement / static_cast<double>(models.size() - 1) : std::nan(""),
          data.core_consistency(best)};
}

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
  const StoredData whole(engines, tensor, threads);
  const StoredData training(engines, held_out.training, threads);
  std::vector<RankEvidence> evidence;
  for (const std::size_t rank : ranks) {
    // A learnt penalty keeps the held-out error smooth, but hides what a plain fit does with
    // components that it does not need.
    const bool is_plain = every_cell != nullptr && traits_of(options.loss).is_quadratic;
    const std::vector<CpModel<double>> models =
        fits_from_seeds(training, is_mostly_stored(held_out.training), rank, seeds, tested);
    RankEvidence& row = evidence.emplace_back(
        is_plain ? evidence_of(whole, fits_from_seeds(whole, is_mostly_stored(tensor), rank, seeds,
                                                      options))
                 : evidence_of(training, models));
    row.held_out_error = held_out.error(models.front(), engines.make);
    if (options.progress) options.progress(evidence.size(), row.held_out_error);
  }
  return evidence;
}

}  // namespace modeweave::detail
