#include "analysis/fill_methods.hpp"

#include <numeric>

#include "core/errors.hpp"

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
  return names[static_cast<std::size_t>(kind)] + (takes_roots ? " on square roots" : "");
}

FillRunner::Prepared& FillRunner::prepared(bool takes_roots) {
  std::optional<Prepared>& found = prepared_[takes_roots ? 1 : 0];
  if (found) return *found;
  GappyArray x = with_no_empty_slices(x_);
  for (double& value : x.cells) value = takes_roots ? std::sqrt(value) : value;
  return found.emplace(Prepared{std::move(x), {}});
}

// Fits end at different local minima, and their mean is better than any.
GappyArray FillRunner::by_cp(const GappyArray& x) const {
  constexpr std::array<double, 3> kRanks = {32, 24, 16};
  constexpr std::size_t kIterations = 40;
  const auto known = static_cast<double>(x.cells.size() - x.gaps());
  const double most = known / 2 / std::accumulate(x.shape.begin(), x.shape.end(), 0.0);
  GappyArray mean{x.shape, std::vector<double>(x.cells.size())};
  if (std::ranges::none_of(x.cells, [](double value) { return std::abs(value) > 0; })) return mean;
  for (std::size_t fit = 0; fit < kRanks.size(); ++fit) {
    const auto rank =
        static_cast<std::size_t>(std::max(kRanks[fit] * std::min(most / kRanks[0], 1.0), 1.0));
    const CpOptions options{.seed = tools_.seed + fit,
                            .max_iters = kIterations,
                            .missing = Missing::unknown,
                            .validation = 0,
                            .starts = 1,
                            .goal = Goal::prediction};
    const CpModel<double> model = tools_.fit_cp({x.cells.data(), x.shape}, rank, options);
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
              kRanks.size();
      }
    });
  }
  return mean;
}

GappyArray FillRunner::run(const Filler& method) {
  using Kind = Filler::Kind;
  if (method.kind == Kind::interpolation) return with_no_gaps(interpolated(x_, method.axis));
  if (method.kind == Kind::average) return with_no_gaps(averaged(x_, method.axis));
  auto& [x, by_unfoldings] = prepared(method.takes_roots);
  const bool is_tubal = method.kind == Kind::tubal_fft || method.kind == Kind::tubal_learnt;
  if (by_unfoldings.cells.empty() && (is_tubal || method.kind == Kind::unfoldings))
    by_unfoldings = fill_by_unfoldings(tools_.backend, x, with_no_gaps(x), Shrinkage::weighted);
  GappyArray filled;
  if (method.kind == Kind::unfoldings) {
    filled = by_unfoldings;
  } else if (method.kind == Kind::truncated) {
    filled = fill_by_unfoldings(tools_.backend, x, with_no_gaps(x), Shrinkage::truncated);
  } else if (method.kind == Kind::cp) {
    filled = by_cp(x);
  } else if (method.kind == Kind::balanced_cp) {
    filled = x;
    const std::vector<double> sizes = balance_slices(filled);
    filled = by_cp(filled);
    std::ranges::transform(filled.cells, sizes, filled.cells.begin(), std::multiplies{});
  } else {
    filled = fill_by_tubes(
        tools_.backend, x, by_unfoldings, method.axis,
        method.kind == Kind::tubal_fft ? tubal::TubeBasis::fft : tubal::TubeBasis::learnt);
  }
  for (std::size_t cell = 0; cell < filled.cells.size(); ++cell) {
    double& value = filled.cells[cell];
    if (!x.is_gap(cell)) value = x.cells[cell];
    if (method.takes_roots) value = std::pow(std::max(value, 0.0), 2);
  }
  return filled;
}

}  // namespace modeweave::detail
