#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "analysis/card_copy.hpp"
#include "core/errors.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/value_range.hpp"
#include "modeweave/scoring.hpp"
#include "objective/cell_judge.hpp"

namespace modeweave {

using namespace detail;

namespace {

constexpr double kPseudoCount = 0.5;

}  // namespace

Scorer::Scorer(CpView<double> model, Marginals marginals, const Marginals& averages)
    : model_(std::move(model)), on_card_(std::make_shared<CardCopy>()) {
  const std::size_t rank = model_.weights.size();
  const std::size_t order = model_.factors.size();
  check_order(order);
  for (const MatrixView<double>& factor : model_.factors) {
    if (factor.cols != rank || factor.rows == 0) refuse("a factor does not match the weights");
    ModeSummary& mode = modes_.emplace_back();
    const auto rows = static_cast<double>(factor.rows);
    mode.means = mode.sums = column_sums(factor);
    for (double& mean : mode.means) mean /= rows;
    mode.variances.resize(rank);
    for (std::size_t i = 0; i < factor.rows; ++i) {
      for (std::size_t r = 0; r < rank; ++r)
        mode.variances[r] += std::pow(factor(i, r) - mode.means[r], 2) / rows;
    }
  }
  if (!marginals.empty() && marginals.size() != order) refuse("each mode needs its marginals");
  for (std::size_t m = 0; m < order; ++m) {
    const MatrixView<double> factor = model_.factors[m];
    std::vector<double> others(model_.weights.begin(), model_.weights.end());
    for (std::size_t k = 0; k < order; ++k) {
      if (k != m) apply_row(k, kEveryIndex, others.data());
    }
    std::vector<double>& counts = modes_[m].shares;
    counts = marginals.empty() ? std::vector<double>(factor.rows) : std::move(marginals[m]);
    if (counts.size() != factor.rows) refuse("the marginals of mode ", m, " do not match it");
    for (std::size_t i = 0; i < factor.rows; ++i) {
      for (std::size_t r = 0; marginals.empty() && r < rank; ++r)
        counts[i] += factor(i, r) * others[r];
      counts[i] = std::max(counts[i], 0.0);
    }
    const double total = std::reduce(counts.begin(), counts.end());
    events_ = std::max({events_, total, 1e-300});
    modes_[m].unseen_share =
        kPseudoCount / (total + kPseudoCount * static_cast<double>(factor.rows + 1));
    for (double& share : counts) {
      share = (share / kPseudoCount + 1) * modes_[m].unseen_share;
      modes_[m].entropy -= share * std::log(share);
    }
    modes_[m].average = modes_[m].means;
    modes_[m].average_share = 1 / static_cast<double>(factor.rows);
    if (m >= averages.size() || averages[m].empty()) continue;
    if (averages[m].size() != factor.rows) refuse("the averages of mode ", m, " do not match it");
    modes_[m].average_share =
        std::inner_product(counts.begin(), counts.end(), averages[m].begin(), 0.0);
    std::ranges::fill(modes_[m].average, 0.0);
    for (std::size_t i = 0; i < factor.rows; ++i) {
      for (std::size_t r = 0; r < rank; ++r) modes_[m].average[r] += averages[m][i] * factor(i, r);
    }
  }
}

std::vector<double> Scorer::component_sums() const {
  std::vector<double> sums(model_.weights.begin(), model_.weights.end());
  for (std::size_t m = 0; m < modes_.size(); ++m) apply_row(m, kEveryIndex, sums.data());
  return sums;
}

void Scorer::check(CellIndices cells) const {
  if (cells.cols != modes_.size())
    refuse("the cells have ", cells.cols, " modes, but the model has ", modes_.size());
  for (std::size_t i = 0; i < cells.rows; ++i) {
    for (std::size_t m = 0; m < cells.cols; ++m) {
      if (cells(i, m) < kEveryIndex || std::cmp_greater_equal(cells(i, m), model_.factors[m].rows))
        throw EntryError(i, concat("index ", cells(i, m), " is outside mode ", m));
    }
  }
}

JudgedMode Scorer::judged(std::size_t mode) const {
  const ModeSummary& own = modes_[mode];
  return {model_.factors[mode], own.sums.data(),
          own.means.data(),     own.variances.data(),
          own.average.data(),   own.shares.data(),
          own.average_share,    own.unseen_share,
          own.entropy,          model_.data.missing == Missing::zero};
}

void Scorer::apply_row(std::size_t mode, std::int64_t index, double* terms) const {
  judged(mode).apply_row(index, 0, model_.weights.size(), terms);
}

CellJudge Scorer::judge_of(CellIndices cells, const double* observed) const {
  check(cells);
  CellJudge judge{};
  judge.order = modes_.size();
  judge.rank = model_.weights.size();
  judge.weights = model_.weights.data();
  double cell_count = 1;
  for (std::size_t m = 0; m < modes_.size(); ++m) {
    judge.modes[m] = judged(m);
    cell_count *= static_cast<double>(model_.factors[m].rows);
  }
  const std::vector<double> sums = component_sums();
  judge.distance = {model_.data, std::reduce(sums.begin(), sums.end()), cell_count};
  judge.events = events_;
  judge.cells = cells;
  judge.observed = observed;
  return judge;
}

Scores Scorer::events(CellIndices cells, const Resources& resources) const {
  return scores_by(judge_of(cells, nullptr), resources);
}

Scores Scorer::values(CellIndices cells, std::span<const double> observed,
                      const Resources& resources) const {
  if (observed.size() != cells.rows)
    refuse("there are ", observed.size(), " observed values but ", cells.rows, " cells");
  const LossFunction loss{model_.data.loss, 1};
  for (std::size_t i = 0; i < observed.size(); ++i) {
    if (std::isinf(observed[i])) throw EntryError(i, "the value is not finite");
    if (!std::isnan(observed[i]) && !loss.accepts(observed[i]))
      throw EntryError(i, outside_range(loss.kind, observed[i]));
  }
  return scores_by(judge_of(cells, observed.data()), resources);
}

}  // namespace modeweave
