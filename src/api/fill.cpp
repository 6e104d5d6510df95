#include "modeweave/fill.hpp"

#include <set>

#include "analysis/fill_methods.hpp"
#include "analysis/tube_choice.hpp"
#include "api/checks.hpp"
#include "backends/cpu/tubal/backend.hpp"
#include "backends/cuda/backends.hpp"
#include "core/blas.hpp"
#include "core/memory.hpp"
#include "core/threads.hpp"

namespace modeweave {

using namespace detail;

namespace {

struct ScaledArray {
  GappyArray x;
  double largest = std::numeric_limits<double>::min();
  double least = 0;
};

ScaledArray checked_and_scaled(const DenseView<double>& x, std::size_t least_order) {
  constexpr double kCopies = 16;
  check_shape(x.shape);
  if (x.shape.size() < least_order || x.shape.size() > 4)
    refuse("the array has ", x.shape.size(), " dimension(s), but filling needs ", least_order,
           " to 4");
  require_memory(kCopies * sizeof(double) * cells_in(x.shape), "filling this array");
  ScaledArray result{{x.shape, {x.data, x.data + static_cast<std::size_t>(cells_in(x.shape))}}};
  if (result.x.gaps() == result.x.cells.size()) refuse("every cell is NaN: nothing is known");
  for (const double value : result.x.cells) {
    if (std::isinf(value)) refuse("the array holds infinity");
    result.largest = std::fmax(result.largest, std::abs(value));
    result.least = std::fmin(result.least, value);
  }
  for (double& value : result.x.cells) value /= result.largest;
  return result;
}

std::unique_ptr<TubalBackend> filling_backend(const Resources& resources) {
  const int threads = require_support(Work::tubal, resources);
  return resources.device == Device::cuda
             ? make_cuda_tubal_backend(tubal::Scheme::automatic, cuda_place(resources, threads), 0)
             : make_cpu_tubal_backend(threads);
}

}  // namespace

tubal::TubeChoice tubal::choose_tubes(const DenseView<double>& x, const TubeOptions& options,
                                      const Resources& resources) {
  const std::unique_ptr<TubalBackend> backend = filling_backend(resources);
  const ScaledArray scaled = checked_and_scaled(x, 3);
  const std::set axes(options.axes.begin(), options.axes.end());
  for (const std::size_t axis : axes) check_mode(axis, x.shape.size());
  if (!axes.empty() && (axes.size() != x.shape.size() - 2 || axes.size() != options.axes.size()))
    refuse("the tubes of this array run along ", x.shape.size() - 2, " of its axes");
  const SerialBlas serial_blas;
  TubeChoice choice = best_tubes(*backend, scaled.x, options);
  choice.rmse *= scaled.largest;
  return choice;
}

Filled fill(const DenseView<double>& x, const FillOptions& options, const Resources& resources) {
  const std::unique_ptr<TubalBackend> backend = filling_backend(resources);
  ScaledArray checked = checked_and_scaled(x, 2);
  for (std::size_t axis = 0; const std::vector<double>& own : options.positions) {
    const bool is_finite = std::ranges::all_of(own, [](double at) { return std::isfinite(at); });
    if (axis >= x.shape.size() || (!own.empty() && own.size() != x.shape[axis]) || !is_finite)
      refuse("the positions of axis ", axis, " do not match it");
    ++axis;
  }
  checked.x.positions = options.positions;
  const GappyArray& scaled = checked.x;
  const double largest = checked.largest;
  const std::span<const double> given(x.data, scaled.cells.size());
  if (options.keep_gaps) check_mode(*options.keep_gaps, x.shape.size());
  const std::vector<bool> is_kept = scaled.in_empty_fibers(options.keep_gaps);
  if (std::cmp_equal(scaled.gaps(), std::ranges::count(is_kept, true)))
    return {{given.begin(), given.end()}, 0, {}, {}};

  const SerialBlas serial_blas;
  const auto fit = [&](const DenseView<double>& cells, std::size_t rank, const CpOptions& each) {
    return cp<double>(cells, rank, each, resources);
  };
  const int cpu_threads = resources.device == Device::cpu ? resolve_threads(resources.threads) : 0;
  Filled result =
      fill_in_each_unit(scaled, {*backend, fit, options.seed, options.keep_gaps, cpu_threads},
                        [&](std::size_t tried, double rmse) {
                          if (options.progress) options.progress(tried, rmse * largest);
                        });

  for (std::size_t cell = 0; cell < given.size(); ++cell) {
    // If no known value is negative, a gap hardly is.
    const double value =
        checked.least == 0 ? std::max(result.cells[cell], 0.0) : result.cells[cell];
    result.cells[cell] = std::isnan(given[cell]) && !is_kept[cell] ? value * largest : given[cell];
  }
  result.expected_rmse *= largest;
  result.rmse_interval.first *= largest;
  result.rmse_interval.second *= largest;
  for (FillMethod& method : result.methods) method.rmse *= largest;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (options.keep_gaps && axis != *options.keep_gaps) continue;  // Its empty slices are kept.
    const std::vector<bool> empty = scaled.empty_slices(axis);
    if (const auto count = std::ranges::count(empty, true)) {
      result.warnings.push_back(concat(count, " slice(s) along axis ", axis,
                                       " have no known cell, first index ",
                                       std::ranges::find(empty, true) - empty.begin(),
                                       ", so they are filled from other slices"));
    }
  }
  return result;
}

}  // namespace modeweave
