// The errors of variables in large units decide a blend, and may swamp those in small ones. So if
// an axis has slices that are filled worse than by their own means, the array is filled again with
// that axis standardised. Each slice then takes the result that did better on its hidden cells.
#include <algorithm>

#include "analysis/blend.hpp"
#include "analysis/fill_methods.hpp"
#include "core/errors.hpp"

namespace modeweave::detail {
namespace {

struct SliceMoments {
  std::vector<double> means;
  std::vector<double> deviations;

  SliceMoments(const GappyArray& x, std::size_t axis) : means(x.shape[axis]), deviations(means) {
    std::vector<double> counts(means.size());
    x.for_each_fiber(axis, [&, step = x.stride(axis)](std::size_t first) {
      for (std::size_t i = 0, cell = first; i < means.size(); ++i, cell += step) {
        if (x.is_gap(cell)) continue;
        const double change = x.cells[cell] - means[i];
        means[i] += change / ++counts[i];
        deviations[i] += change * (x.cells[cell] - means[i]);
      }
    });
    for (std::size_t i = 0; i < means.size(); ++i)
      deviations[i] = counts[i] > 0 ? std::sqrt(deviations[i] / counts[i]) : std::nan("");
  }
};

// The mean, over the hidden cells, of the squared error over its slice's variance.
double swamping(const GappyArray& x, const Tested& tested, std::size_t axis) {
  const SliceMoments slices(x, axis);
  double sum = 0;
  for (std::size_t k = 0; k < tested.errors.size(); ++k) {
    const std::size_t i = x.index(tested.hidden.cells[k], axis);
    // A slice that never varies is right only if it keeps its value.
    const double deviation = std::max(slices.deviations[i], 1e-3 * std::abs(slices.means[i]));
    if (deviation > 0) sum += std::pow(tested.errors[k] / deviation, 2);
  }
  return sum / static_cast<double>(tested.errors.size());
}

void mend_slices(const GappyArray& x, std::size_t axis, const FillTools& tools, Tested& tested) {
  const SliceMoments slices(x, axis);
  GappyArray standard = x;
  for (std::size_t cell = 0; cell < x.cells.size(); ++cell) {
    const std::size_t i = x.index(cell, axis);
    if (!x.is_gap(cell))
      standard.cells[cell] =
          slices.deviations[i] > 0 ? (x.cells[cell] - slices.means[i]) / slices.deviations[i] : 0;
  }
  Tested second = fill_by_best_blend(standard, tools, {});
  std::vector<double> losses(x.shape[axis]);  // Of the second, less the first's.
  for (std::size_t k = 0; k < tested.errors.size(); ++k) {
    const std::size_t i = x.index(tested.hidden.cells[k], axis);
    losses[i] +=
        std::pow(second.errors[k] *= slices.deviations[i], 2) - std::pow(tested.errors[k], 2);
  }
  const auto is_mended = [&](std::size_t i) { return losses[i] <= 0 && slices.deviations[i] >= 0; };
  for (std::size_t k = 0; k < tested.errors.size(); ++k) {
    if (is_mended(x.index(tested.hidden.cells[k], axis))) tested.errors[k] = second.errors[k];
  }
  double mended = 0;
  for (std::size_t cell = 0; cell < x.cells.size(); ++cell) {
    const std::size_t i = x.index(cell, axis);
    if (!is_mended(i) || !x.is_gap(cell)) continue;
    tested.filled.cells[cell] = slices.means[i] + slices.deviations[i] * second.filled.cells[cell];
    ++mended;
  }
  mended /= static_cast<double>(x.gaps());
  std::vector<FillMethod>& methods = tested.filled.methods;
  for (FillMethod& method : methods) method.weight *= 1 - mended;
  methods.push_back(
      {concat("a blend standardised along axis ", axis), root_mean_square(second.errors), mended});
  std::ranges::stable_sort(methods, std::greater{}, &FillMethod::weight);
}

}  // namespace

Filled fill_in_each_unit(const GappyArray& x, const FillTools& tools,
                         const std::function<void(std::size_t, double)>& progress) {
  Tested tested = fill_by_best_blend(x, tools, progress);
  std::pair<double, std::size_t> worst{0, 0};
  for (std::size_t axis = 0; !tested.errors.empty() && axis < x.shape.size(); ++axis)
    worst = std::max(worst, {swamping(x, tested, axis), axis});
  if (worst.first > 1) mend_slices(x, worst.second, tools, tested);
  const auto kept = std::ranges::count(x.in_empty_fibers(tools.keep_gaps), true);
  tested.filled.expected_rmse = root_mean_square(tested.errors);
  tested.filled.rmse_interval = rmse_interval(
      tested.errors, tested.hidden.gaps, static_cast<double>(x.gaps()) - static_cast<double>(kept));
  return std::move(tested.filled);
}

}  // namespace modeweave::detail
