#include <atomic>
#include <cmath>

#include "api/checks.hpp"
#include "core/blas.hpp"
#include "core/converted.hpp"
#include "core/memory.hpp"
#include "core/random.hpp"
#include "core/threads.hpp"
#include "dense/array.hpp"
#include "dense/factors.hpp"
#include "models/cp/arguments.hpp"
#include "models/cp/predict.hpp"
#include "modeweave/analysis.hpp"
#include "modeweave/study.hpp"

namespace modeweave {

using namespace detail;

namespace {

// What every refit shares: the model's values, and options that start from it.
class Resampler {
 public:
  Resampler(const DenseView<double>& x, const CpView<double>& model, std::size_t mode,
            const CpOptions& options)
      : x_(x), model_(model), mode_(mode), fitted_(to_dense(model, {1})), options_(options) {
    options_.init = model.factors;
    options_.starts = 1;
    options_.validation = 0;
    options_.goal = Goal::components;
    options_.svd_start = false;
    options_.progress = {};
    // A refit that stopped near its start would make the bands too narrow.
    options_.tol = std::min(options.tol, 1e-5);
    options_.max_iters = std::max<std::size_t>(options.max_iters, 200);
    // The resampled slices have no order, so they have a sign but no shape.
    for (Constraint& own : options_.constraints) {
      if (own.mode == mode) own = {mode, own.nonnegative || own.simplex};
    }
    if (std::ranges::none_of(options_.constraints, &Constraint::smooth))
      options_.smoothness.reset();
  }

  // The factors, in the order and with the signs of the model's. It sets the match's score.
  std::vector<Factor> refit(std::uint64_t seed, double& score) const {
    CpModel<double> found = fit_to_resampled(seed);
    found.factors[mode_] = with_columns_scaled(
        project(found.view(), DenseView<double>{with_new_noise(seed).data(), x_.shape}, mode_, {1}),
        found.weights.data());
    CpView<double> ours = model_;
    CpView<double> theirs = found.view();
    for (CpView<double>* view : {&ours, &theirs})
      view->factors.erase(view->factors.begin() + static_cast<std::ptrdiff_t>(mode_));
    const Match pairs = match(ours, theirs);
    score = pairs.score;
    std::vector<double> scales;
    for (const double weight : model_.weights) scales.push_back(weight != 0 ? 1 / weight : 0);
    for (std::size_t m = 0; m < found.factors.size(); ++m) {
      Factor& factor = found.factors[m] =
          columns_at(found.factors[m], {pairs.order.begin(), pairs.order.end()});
      if (m == mode_) continue;
      const Factor overlap = times(model_.factors[m].transposed(), factor.view());
      std::vector<double> signs;
      for (std::size_t r = 0; r < scales.size(); ++r)
        scales[r] *= signs.emplace_back(std::copysign(1, overlap(r, r)));
      factor = with_columns_scaled(std::move(factor), signs.data());
    }
    found.factors[mode_] = with_columns_scaled(std::move(found.factors[mode_]), scales.data());
    return std::move(found.factors);
  }

 private:
  [[nodiscard]] CpModel<double> fit_to_resampled(std::uint64_t seed) const {
    const std::size_t size = x_.shape[mode_];
    std::vector<std::size_t> counts(size);
    for (std::size_t i = 0; i < size; ++i) ++counts[mix(seed + i) % size];
    // Under least squares, a slice that is drawn twice is the same as one that is sqrt(2) times it.
    const bool merges = options_.loss == Loss::gaussian;
    ModeOrder drawn;
    for (std::size_t i = 0; i < size; ++i)
      drawn.insert(drawn.end(), merges ? std::min<std::size_t>(counts[i], 1) : counts[i], i);
    const auto scale_of = [&](std::size_t n) { return merges ? std::sqrt(counts[drawn[n]]) : 1; };
    DenseArray<double> cells = slices_at(x_, mode_, drawn);
    const auto [outer, length, inner] = AroundMode(cells.shape, mode_);
    for (std::size_t fiber = 0; fiber < outer * length; ++fiber) {
      const double scale = scale_of(fiber % length);
      for (double& cell : std::span(&cells.cells[fiber * inner], inner)) cell *= scale;
    }
    Factor rows(drawn.size(), model_.weights.size());
    for (std::size_t n = 0; n < rows.rows(); ++n) {
      for (std::size_t r = 0; r < rows.cols(); ++r)
        rows(n, r) = scale_of(n) * model_.weights[r] * model_.factors[mode_](drawn[n], r);
    }
    CpOptions own = options_;
    own.init[mode_] = rows.view();
    return cp<double>(cells.view(), rows.cols(), own, {1});
  }

  // Counts and the like cannot take a residual of the other sign, so they stay as they are.
  [[nodiscard]] std::vector<double> with_new_noise(std::uint64_t seed) const {
    std::vector<double> cells(x_.data, x_.data + fitted_.size());
    for (std::size_t cell = 0; !is_likelihood(options_.loss) && cell < cells.size(); ++cell)
      cells[cell] += mix(~seed + cell) % 2 == 0 ? 0 : 2 * (fitted_[cell] - cells[cell]);
    return cells;
  }

  const DenseView<double>& x_;
  const CpView<double>& model_;
  std::size_t mode_;
  std::vector<double> fitted_;
  CpOptions options_;
};

}  // namespace

Bands bootstrap(const DenseView<double>& x, const CpView<double>& model, std::size_t mode,
                std::size_t count, double level, const CpOptions& options,
                const Resources& resources) {
  const int threads = blas_callers(require_support(Work::analysis, resources));
  check_model(model);
  check_mode(mode, x.shape.size());
  if (shape_of(model) != x.shape) refuse("the array has another shape than the model");
  if (x.shape[mode] < 3) refuse("the bootstrap needs at least 3 samples");
  if (count < 2 || !(level > 0 && level < 1))
    refuse("the bootstrap needs 2 refits or more, and a level between 0 and 1");
  const double numbers = static_cast<double>(model.weights.size()) *
                         std::accumulate(x.shape.begin(), x.shape.end(), 0.0);
  require_memory(8 * numbers * static_cast<double>(count) + 48 * cells_in(x.shape) * threads,
                 "the bootstrap");
  const SerialBlas serial_blas;
  const Resampler resampler(x, model, mode, options);
  Bands bands{{}, {}, std::vector<double>(count)};
  std::vector<std::vector<Factor>> refits(count);
  std::atomic<std::size_t> done = 0;
  parallel_for(count, threads, [&](std::size_t n, std::size_t worker) {
    refits[n] = resampler.refit(mix(mix(options.seed) + n), bands.scores[n]);
    const std::size_t so_far = ++done;
    if (worker == 0 && options.progress) options.progress(so_far, bands.scores[n]);
  });
  std::vector<double> sorted(count);
  const auto quantile = [&](double share) {
    const double place =
        std::clamp(share * static_cast<double>(count + 1) - 1, 0.0, static_cast<double>(count - 1));
    const std::size_t below = std::min(static_cast<std::size_t>(place), count - 2);
    return std::lerp(sorted[below], sorted[below + 1], place - static_cast<double>(below));
  };
  bands.lower = bands.upper = refits[0];
  for (std::size_t m = 0; m < x.shape.size(); ++m) {
    for (std::size_t i = 0; i < x.shape[m] * model.weights.size(); ++i) {
      std::ranges::transform(refits, sorted.begin(),
                             [&](const auto& refit) { return refit[m].data()[i]; });
      std::ranges::sort(sorted);
      bands.lower[m].data()[i] = quantile((1 - level) / 2);
      bands.upper[m].data()[i] = quantile((1 + level) / 2);
    }
  }
  return bands;
}

}  // namespace modeweave
