#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "analysis/scores.hpp"
#include "core/errors.hpp"
#include "core/threads.hpp"
#include "models/cp/columns.hpp"
#include "models/cp/value_range.hpp"
#include "modeweave/scoring.hpp"
#include "rules/losses.hpp"

namespace modeweave {

using namespace detail;

namespace {

constexpr double kBackOff = 0.01;
constexpr double kPseudoCount = 0.5;

double dot(const double* terms, const std::vector<double>& column_figures) {
  return std::inner_product(column_figures.begin(), column_figures.end(), terms, 0.0);
}

}  // namespace

Scorer::Scorer(CpView<double> model, Marginals marginals) : model_(std::move(model)) {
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

void Scorer::apply_row(std::size_t mode, std::int64_t index, double* terms) const {
  const std::size_t rank = model_.weights.size();
  if (index >= 0) {
    const MatrixView<double> factor = model_.factors[mode];
    for (std::size_t r = 0; r < rank; ++r) terms[r] *= factor(static_cast<std::size_t>(index), r);
  } else if (index == kUnseenIndex && model_.data.missing == Missing::zero) {
    std::fill_n(terms, rank, 0.0);
  } else {
    const std::vector<double>& row = index == kEveryIndex ? modes_[mode].sums : modes_[mode].means;
    for (std::size_t r = 0; r < rank; ++r) terms[r] *= row[r];
  }
}

double Scorer::share_of(std::size_t mode, std::int64_t index) const {
  const std::vector<double>& shares = modes_[mode].shares;
  return index >= 0               ? shares[static_cast<std::size_t>(index)]
         : index == kUnseenIndex  ? modes_[mode].unseen_share
         : index == kAverageIndex ? 1 / static_cast<double>(shares.size())
                                  : 1;
}

double Scorer::smoothed(double model_value, double independent_share) const {
  return std::max(
      (1 - kBackOff) * std::max(model_value, 0.0) + kBackOff * events_ * independent_share, 1e-300);
}

// judge(scores, cell, value, without) has the model's value, and each mode's terms without its row.
template <class Judge>
Scores Scorer::judge_each(CellIndices cells, const Resources& resources, const Judge& judge) const {
  check(cells);
  const std::size_t rank = model_.weights.size();
  Scores scores{std::vector<double>(cells.rows), std::vector<double>(cells.rows),
                std::vector<std::int32_t>(cells.rows)};
  parallel_chunks(cells.rows, 4096, resolve_threads(resources.threads),
                  [&](auto, auto begin, auto end) {
                    Matrix<double> without(modes_.size(), rank);
                    std::vector<double> terms(rank);
                    for (std::size_t i = begin; i < end; ++i) {
                      std::ranges::copy(model_.weights, terms.begin());
                      for (std::size_t m = 0; m < modes_.size(); ++m) {
                        std::ranges::copy(terms, &without(m, 0));
                        apply_row(m, cells(i, m), terms.data());
                        for (std::size_t k = 0; k < m; ++k)
                          apply_row(m, cells(i, m), &without(k, 0));
                      }
                      judge(scores, i, std::reduce(terms.begin(), terms.end()), without);
                    }
                  });
  return scores;
}

namespace {

// An unseen label is always the most at odds, and a stand-in for many labels never is.
template <class Oddness>
std::int32_t oddest_mode(CellIndices cells, std::size_t cell, const Oddness& oddness) {
  std::pair<double, std::int32_t> oddest{-HUGE_VAL, 0};
  for (std::size_t m = 0; m < cells.cols; ++m) {
    const std::int64_t index = cells(cell, m);
    const double found = index >= 0 ? oddness(m) : index == kUnseenIndex ? HUGE_VAL : -HUGE_VAL;
    if (found > oddest.first) oddest = {found, static_cast<std::int32_t>(m)};
  }
  return oddest.second;
}

}  // namespace

// A mode is at odds as far as its label, given the others, is less likely than its labels tend to
// be.
Scores Scorer::events(CellIndices cells, const Resources& resources) const {
  return judge_each(
      cells, resources,
      [&](Scores& scores, std::size_t i, double value, const Matrix<double>& without) {
        double share = 1;
        for (std::size_t m = 0; m < cells.cols; ++m) share *= share_of(m, cells(i, m));
        scores.expected[i] = smoothed(value, share);
        scores.surprise[i] = std::max(std::log(events_) - std::log(scores.expected[i]), 0.0);
        scores.reason[i] = oddest_mode(cells, i, [&](std::size_t m) {
          const double rest =
              smoothed(dot(&without(m, 0), modes_[m].sums), share / share_of(m, cells(i, m)));
          return std::log(rest) - modes_[m].entropy;
        });
        scores.expected[i] = LossFunction{model_.data.loss, 1}.expected(scores.expected[i]);
      });
}

// A mode is at odds as far as the value would be ordinary for another of its labels.
Scores Scorer::values(CellIndices cells, std::span<const double> observed,
                      const Resources& resources) const {
  if (observed.size() != cells.rows)
    refuse("there are ", observed.size(), " observed values but ", cells.rows, " cells");
  const LossFunction loss{model_.data.loss, 1};
  const LossTraits& traits = traits_of(loss.kind);
  const bool counts =
      is_likelihood(loss.kind) && !traits.has_dispersion && model_.data.missing == Missing::zero;
  for (std::size_t i = 0; i < observed.size(); ++i) {
    if (std::isinf(observed[i])) throw EntryError(i, "the value is not finite");
    if (!std::isnan(observed[i]) && !loss.accepts(observed[i]))
      throw EntryError(i, outside_range(loss.kind, observed[i]));
  }
  const std::vector<double> sums = component_sums();
  double cell_count = 1;
  for (const ModeSummary& mode : modes_) cell_count *= static_cast<double>(mode.shares.size());
  const Surprise distance(model_.data, std::reduce(sums.begin(), sums.end()), cell_count);
  return judge_each(
      cells, resources,
      [&](Scores& scores, std::size_t i, double value, const Matrix<double>& without) {
        double share = 1;
        for (std::size_t m = 0; counts && m < cells.cols; ++m) share *= share_of(m, cells(i, m));
        scores.expected[i] = loss.expected(counts ? std::max(value, smoothed(0, share)) : value);
        const double x = std::isnan(observed[i]) ? scores.expected[i] : observed[i];
        scores.surprise[i] = std::isnan(observed[i]) ? 0 : distance.of_value(x, scores.expected[i]);
        scores.reason[i] = oddest_mode(cells, i, [&](std::size_t m) {
          const double mean = dot(&without(m, 0), modes_[m].means);
          double variance = traits.has_dispersion      ? std::pow(model_.data.noise * mean, 2)
                            : is_likelihood(loss.kind) ? std::abs(mean)
                                                       : std::pow(model_.data.noise, 2);
          for (std::size_t r = 0; r < without.cols(); ++r)
            variance += std::pow(without(m, r), 2) * modes_[m].variances[r];
          return -std::abs(x - loss.expected(mean)) / std::sqrt(variance + 1e-300);
        });
      });
}

}  // namespace modeweave
