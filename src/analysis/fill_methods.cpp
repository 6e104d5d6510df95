#include "analysis/fill_methods.hpp"

#include <numeric>

#include "analysis/unfolding_fill.hpp"
#include "core/errors.hpp"
#include "models/cp/columns.hpp"

namespace modeweave::detail {
namespace {

// No low-rank model can say anything of a slice with no known cell, so it gets its neighbours'.
GappyArray with_no_empty_slices(GappyArray x) {
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    const std::vector<bool> empty = x.empty_slices(axis);
    if (std::ranges::count(empty, true) == 0) continue;
    const GappyArray lines = interpolated(x, axis);
    for (std::size_t cell = 0; cell < x.cells.size(); ++cell) {
      if (empty[x.index(cell, axis)]) x.cells[cell] = lines.cells[cell];
    }
  }
  return x;
}

// Brings the slices of each axis to one size, and gives what each cell was divided by. CP's prior
// would otherwise pull a slice that is far larger than the others towards them.
std::vector<double> balance_slices(GappyArray& x) {
  std::vector<double> divisors(x.cells.size(), 1);
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    std::vector<double> squares(x.shape[axis]);
    std::vector<double> counts(x.shape[axis]);
    for (std::size_t cell = 0; cell < x.cells.size(); ++cell) {
      if (x.is_gap(cell)) continue;
      squares[x.index(cell, axis)] += x.cells[cell] * x.cells[cell];
      ++counts[x.index(cell, axis)];
    }
    for (std::size_t cell = 0; cell < x.cells.size(); ++cell) {
      const std::size_t slice = x.index(cell, axis);
      const double size = squares[slice] > 0 ? std::sqrt(squares[slice] / counts[slice]) : 1;
      x.cells[cell] /= size;
      divisors[cell] *= size;
    }
  }
  return divisors;
}

}  // namespace

std::string Filler::name() const {
  const std::string along = concat(" along axis ", axis);
  const std::array<std::string, 8> names = {"interpolation" + along,
                                            "average" + along,
                                            "low-rank unfoldings",
                                            "truncated unfoldings",
                                            "CP",
                                            "balanced CP",
                                            "tubal (FFT)" + along,
                                            "tubal (learnt)" + along};
  return names[static_cast<std::size_t>(kind)] + (takes_roots ? " on square roots" : "") +
         (is_quick ? ", briefly" : "");
}

GappyArray FillRunner::visible() const {
  GappyArray x = x_;
  for (const std::size_t cell : hidden_) x.cells[cell] = std::nan("");
  return x;
}

GappyArray FillRunner::recalled(GappyArray x, const Filler& method) const {
  const std::vector<float>& found = memory_.cells.at(method.name());
  for (std::size_t cell = 0; cell < found.size(); ++cell) {
    if (x.is_gap(cell)) x.cells[cell] = found[cell];
  }
  return x;
}

GappyArray FillRunner::by_unfoldings(const GappyArray& x, const Filler& method) {
  constexpr Thresholds kFromMemory{0.02, 16};
  // With few known cells, it would stay too near where it began.
  const bool is_warm = memory_.cells.contains(method.name()) && 4 * x.gaps() < 3 * x.cells.size();
  const Thresholds thresholds = is_warm ? kFromMemory : Thresholds{};
  GappyArray guess = is_warm ? recalled(x, method) : with_no_gaps(x);
  const Shrinkage shrinkage =
      method.kind == Filler::Kind::truncated ? Shrinkage::truncated : Shrinkage::weighted;
  GappyArray filled =
      tools_.cpu_threads != 0
          ? fill_by_unfoldings_in_place(x, std::move(guess), shrinkage, thresholds,
                                        tools_.cpu_threads)
          : fill_by_unfoldings(tools_.backend, x, std::move(guess), shrinkage, thresholds);
  memory_.cells[method.name()].assign(filled.cells.begin(), filled.cells.end());
  return filled;
}

// Fits end at different local minima, and their mean is better than any.
GappyArray FillRunner::by_cp(const GappyArray& x, const Filler& method) {
  constexpr std::array<double, 3> kRanks = {16, 24, 32};
  constexpr std::size_t kIterations = 30;
  constexpr std::size_t kWarmIterations = 10;
  const auto known = static_cast<double>(x.cells.size() - x.gaps());
  const double most = known / 2 / std::accumulate(x.shape.begin(), x.shape.end(), 0.0);
  GappyArray mean{x.shape, std::vector<double>(x.cells.size())};
  if (std::ranges::none_of(x.cells, [](double value) { return std::abs(value) > 0; })) return mean;
  std::vector<CpModel<double>>& models =
      memory_.models[Filler{method.kind, 0, method.takes_roots}.name()];
  const std::size_t fits = method.is_quick ? 1 : kRanks.size();
  const bool is_warm = hidden_.empty() && models.size() >= fits;
  for (std::size_t fit = 0; fit < fits; ++fit) {
    auto rank =
        static_cast<std::size_t>(std::max(kRanks[fit] * std::min(most / kRanks.back(), 1.0), 1.0));
    CpOptions options{.seed = tools_.seed + kRanks.size() - 1 - fit,
                      .max_iters = is_warm ? kWarmIterations : kIterations,
                      .missing = Missing::unknown,
                      .validation = 0,
                      .starts = 1,
                      .goal = Goal::prediction};
    if (is_warm) {
      CpModel<double>& last = models[fit];
      rank = last.weights.size();
      scale_columns(last.factors[0].data(), x.shape[0], rank, last.weights);
      options.init = last.view().factors;
      last = tools_.fit_cp({x.cells.data(), x.shape}, rank, options);
    } else if (fit == models.size()) {
      models.push_back(tools_.fit_cp({x.cells.data(), x.shape}, rank, options));
    }
    const CpModel<double>& model = models[fit];
    std::vector<double> terms;
    const std::size_t last = x.shape.size() - 1;
    x.for_each_fiber(last, [&](std::size_t first) {
      terms = model.weights;
      for (std::size_t axis = 0; axis < last; ++axis) {
        const double* const row = &model.factors[axis](x.index(first, axis), 0);
        for (std::size_t r = 0; r < rank; ++r) terms[r] *= row[r];
      }
      for (std::size_t i = 0; i < x.shape[last]; ++i) {
        if (x.is_gap(first + i))
          mean.cells[first + i] +=
              std::inner_product(terms.begin(), terms.end(), &model.factors[last](i, 0), 0.0) /
              static_cast<double>(fits);
      }
    });
  }
  return mean;
}

GappyArray FillRunner::run(const Filler& method) {
  using Kind = Filler::Kind;
  if (method.kind == Kind::interpolation) return with_no_gaps(interpolated(visible(), method.axis));
  if (method.kind == Kind::average) return with_no_gaps(averaged(visible(), method.axis));
  GappyArray x = with_no_empty_slices(visible());
  for (double& value : x.cells) value = method.takes_roots ? std::sqrt(value) : value;
  GappyArray filled;
  if (method.kind == Kind::unfoldings || method.kind == Kind::truncated) {
    filled = by_unfoldings(x, method);
  } else if (method.kind == Kind::cp) {
    filled = by_cp(x, method);
  } else if (method.kind == Kind::balanced_cp) {
    filled = x;
    const std::vector<double> sizes = balance_slices(filled);
    filled = by_cp(filled, method);
    std::ranges::transform(filled.cells, sizes, filled.cells.begin(), std::multiplies{});
  } else {
    // They start from the unfoldings' result, so they need fewer steps.
    constexpr Thresholds kWhole{0.3, 25};
    constexpr Thresholds kQuick{0.1, 4};
    const Filler start{Kind::unfoldings, 0, method.takes_roots};
    filled = fill_by_tubes(
        tools_.backend, x,
        memory_.cells.contains(start.name()) ? recalled(x, start) : by_unfoldings(x, start),
        method.axis,
        method.kind == Kind::tubal_fft ? tubal::TubeBasis::fft : tubal::TubeBasis::learnt,
        method.is_quick ? kQuick : kWhole);
  }
  for (std::size_t cell = 0; cell < filled.cells.size(); ++cell) {
    double& value = filled.cells[cell];
    if (!x.is_gap(cell)) value = x.cells[cell];
    if (method.takes_roots) value = std::pow(std::max(value, 0.0), 2);
  }
  return filled;
}

}  // namespace modeweave::detail
