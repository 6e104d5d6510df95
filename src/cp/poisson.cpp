// Chi and Kolda's multiplicative updates. Factors are never normalised: each step divides by the
// other modes' column sums instead. The updates stop at poor local maxima, so when they slow down,
// further attempts merge two components and split another, or failing that blur them all. The best
// attempt is then polished.
#include <cmath>

#include "core/simd.hpp"
#include "cp/columns.hpp"
#include "cp/finish.hpp"
#include "cp/iterate.hpp"
#include "cp/methods.hpp"
#include "cp/poisson_escapes.hpp"
#include "cp/row_totals.hpp"
#include "cp/start.hpp"

namespace modeweave::detail {
namespace {

constexpr int kInnerSteps = 10;
// A mode is done once a step moves less than this share of the count between components.
constexpr double kSettled = 1e-7;
// No multiplication can revive a zero. A number that wants to grow gets at least this share of an
// even part of its row's count.
constexpr double kRevival = 1e-3;
// An attempt ends at a step of this much for each event, and has failed unless it gains ten steps.
constexpr double kAttemptTol = 1e-4;
// It ends sooner if this many more steps like its last would not catch up with the best.
constexpr double kCatchUpSteps = 5;
constexpr std::uint64_t kSplitsInARow = 3;
constexpr std::uint64_t kLastIterations = 5;

class Poisson final : public Method {
 public:
  Poisson(SparseWorkspace<double>& workspace, const Fit& fit)
      : workspace_(workspace), fit_(fit), rank_(fit.rank), scale_(workspace.value_scale().scale) {
    const Shape& shape = workspace.shape();
    const std::size_t first = fit.free_modes(shape)[0];
    std::vector<double> counts = starting_weights(fit);
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      const Matrix<double> factor = starting_factor<double>(mode, shape[mode], fit);
      column_sums_.push_back(column_sums(factor.view()));
      workspace.set_factor(mode, factor.view());
    }
    stored_ = workspace.stored_sums();
    if (stored_.negatives != 0) {
      refuse("a Poisson model needs counts, but ", static_cast<std::uint64_t>(stored_.negatives),
             " of the values are negative");
    }
    const double largest = std::ranges::max(counts);
    for (double& count : counts) count = largest > 0 ? std::max(count / largest, 1e-6) : 1;
    const Rows<double> rows = workspace.rows(first);
    scale_columns(rows.data, rows.count, rows.stride, counts);
    workspace.rows_changed(first);
    for (std::size_t r = 0; r < rank_; ++r) column_sums_[first][r] *= counts[r];
  }

  void update(std::size_t mode) override {
    const std::vector<double> others = sums_without(mode);
    for (int step = 0; step < kInnerSteps; ++step) {
      const Rows<double> ratios = workspace_.sum_slices(mode, Summand::ratios);
      const Rows<double> rows = workspace_.rows(mode);
      const std::vector<double> totals =
          total_over_rows(rows.count, 2 * rank_, fit_, [&](auto begin, auto end, double* total) {
            multiply_rows(ratios, rows, begin, end, others, step == 1, total);
          });
      workspace_.rows_changed(mode);
      column_sums_[mode].assign(totals.data(), &totals[rank_]);
      const double moved = std::inner_product(others.begin(), others.end(), &totals[rank_], 0.0);
      if (step != 0 && moved < kSettled * stored_.x) break;
    }
  }

  // While it searches, this gives the best so far.
  double end_iteration(std::span<const double> history) override {
    const double found = log_likelihood();
    if (!is_searching()) return found;
    const std::uint64_t done = history.size() + 1;
    const double step = std::max(fit_.options.tol, kAttemptTol) * stored_.x / scale_;
    const double gain = std::abs(found - std::exchange(search_.previous, found));
    const bool settled = gain < step || found + kCatchUpSteps * gain < search_.best;
    const bool out_of_time = done + kLastIterations >= fit_.options.max_iters;
    if (!settled && !out_of_time) return std::max(found, search_.best);

    search_.failures = found > search_.best + 10 * step ? 0 : search_.failures + 1;
    if (found > search_.best) {
      search_.best = found;
      best_.clear();
      for (std::size_t mode = 0; mode < column_sums_.size(); ++mode)
        best_.push_back(workspace_.take_factor(mode));
    }
    std::vector<Matrix<double>> next = best_;
    const std::uint64_t splits = std::min<std::uint64_t>(kSplitsInARow, rank_ - 1);
    if (out_of_time || search_.failures > splits) {
      search_.ended_at = done;
      best_.clear();
    } else if (search_.failures == splits) {
      blur(next, fit_.options.seed + done);
    } else {
      merge_and_split(next, search_.failures, fit_.options.seed + done, fit_.threads);
    }
    set_factors(next);
    return search_.best;
  }

  [[nodiscard]] std::optional<StopReason> reason_to_stop(std::span<const double> history,
                                                         double tol) const override {
    if (is_searching() || history.size() == search_.ended_at) return std::nullopt;
    return Method::reason_to_stop(history, tol * stored_.x / scale_);
  }

  void keep_state(SavedState& state) override {
    state.keep(&stored_);
    state.keep(&search_);
    const bool has_best = search_.ended_at == 0 && std::isfinite(search_.best);
    for (std::size_t mode = 0; mode < column_sums_.size(); ++mode) {
      state.keep_factor(workspace_, mode, rank_);
      state.keep(column_sums_[mode].data(), rank_);
      if (!has_best) continue;
      if (best_.size() == mode) best_.emplace_back(workspace_.shape()[mode], rank_);
      state.keep(best_[mode].data(), best_[mode].rows() * rank_);
    }
  }

  RawModel<double> finish(Course course) {
    // A checkpoint that is resumed with fewer iterations can end in the middle of an attempt.
    if (!best_.empty() && is_searching() && search_.previous < search_.best) {
      set_factors(best_);
      course.history.back() = log_likelihood();
    }
    RawModel<double> model = take_model(workspace_, std::move(course), fit_);
    std::vector<Matrix<double>> grams;
    for (const Matrix<double>& factor : model.factors)
      grams.push_back(gram_of(factor.view(), fit_.threads));
    weigh(model, grams, scale_);
    const double squared_norm = workspace_.value_scale().squared_norm;
    const double residual =
        squared_norm - 2 * stored_.x_m + sum_of(gram_without(grams, grams.size()));
    model.fit = 1 - std::sqrt(std::max(residual, 0.0) / squared_norm);
    return model;
  }

 private:
  struct Search {
    double best = -HUGE_VAL;
    double previous = -HUGE_VAL;  // This attempt's last iteration.
    std::uint64_t failures = 0;
    std::uint64_t ended_at = 0;
  };

  [[nodiscard]] bool is_searching() const {
    const CpOptions& options = fit_.options;
    return search_.ended_at == 0 && rank_ > 1 && options.tol > 0 && options.frozen.empty() &&
           options.max_iters > 2 * kLastIterations;
  }

  double log_likelihood() {
    stored_ = workspace_.stored_sums();
    const std::vector<double> counts = sums_without(column_sums_.size());
    const double expected = std::accumulate(counts.begin(), counts.end(), 0.0);
    return (stored_.x_log_m - stored_.x * std::log(scale_) - expected) / scale_;
  }

  void set_factors(const std::vector<Matrix<double>>& factors) {
    for (std::size_t mode = 0; mode < factors.size(); ++mode) {
      column_sums_[mode] = column_sums(factors[mode].view());
      workspace_.set_factor(mode, factors[mode].view());
    }
    search_.previous = -HUGE_VAL;
  }

  [[nodiscard]] std::vector<double> sums_without(std::size_t skipped) const {
    std::vector<double> product(rank_, 1);
    for (std::size_t mode = 0; mode < column_sums_.size(); ++mode) {
      for (std::size_t r = 0; mode != skipped && r < rank_; ++r)
        product[r] *= column_sums_[mode][r];
    }
    return product;
  }

  // Adds to each column's sum, and then to how far it moved.
  void multiply_rows(Rows<double> ratios, Rows<double> rows, std::size_t begin, std::size_t end,
                     const std::vector<double>& others, bool revive, double* totals) const {
    std::vector<double> inverses;
    for (const double sum : others) inverses.push_back(sum > 0 ? 1 / sum : 0);
    vectorized([=, rank = rank_, sums = others.data(), inverse = inverses.data()] {
      for (std::size_t i = begin; i < end; ++i) {
        double* const row = rows[i];
        const double* const ratio = ratios[i];
        double count = 0;
        for (std::size_t r = 0; revive && r < rank; ++r) count += row[r] * sums[r];
        const double least = count * kRevival / static_cast<double>(rank);
#pragma omp simd
        for (std::size_t r = 0; r < rank; ++r) {
          const double growth = ratio[r] * inverse[r];
          const double floor = least * inverse[r] * (growth < 2 ? growth - 1 : 1);
          const double next = row[r] * growth > floor ? row[r] * growth : floor;
          totals[r] += next;
          // Another process's rows have a growth of zero here, and have not really moved.
          totals[rank + r] += next > row[r] ? next - row[r] : 0;
          row[r] = next;
        }
      }
    });
  }

  SparseWorkspace<double>& workspace_;
  const Fit& fit_;
  std::size_t rank_;
  double scale_;
  std::vector<std::vector<double>> column_sums_;
  StoredSums stored_;
  Search search_;
  std::vector<Matrix<double>> best_;
};

}  // namespace

RawModel<double> fit_poisson(SparseWorkspace<double>& workspace, const Fit& fit) {
  require_nonzero(workspace.value_scale());
  const SerialBlas serial_blas;
  Poisson poisson(workspace, fit);
  return poisson.finish(
      iterate(poisson, {workspace.shape(), workspace.value_scale(), sizeof(double)}, fit));
}

}  // namespace modeweave::detail
