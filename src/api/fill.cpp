#include "modeweave/fill.hpp"

#include "analysis/fill_methods.hpp"
#include "api/checks.hpp"
#include "backends/cpu/tubal/backend.hpp"
#include "backends/cuda/backends.hpp"
#include "core/blas.hpp"
#include "core/memory.hpp"

namespace modeweave {

using namespace detail;

Filled fill(const DenseView<double>& x, const FillOptions& options, const Resources& resources) {
  constexpr double kCopies = 30;
  const int threads = require_support(Work::tubal, resources);
  check_shape(x.shape);
  if (x.shape.size() < 2 || x.shape.size() > 4)
    refuse("the array has ", x.shape.size(), " dimension(s), but filling needs 2 to 4");
  require_memory(kCopies * sizeof(double) * cells_in(x.shape), "filling this array");
  const std::span<const double> given(x.data, static_cast<std::size_t>(cells_in(x.shape)));
  GappyArray scaled{x.shape, {given.begin(), given.end()}};
  if (scaled.gaps() == given.size()) refuse("every cell is NaN: nothing is known");
  double largest = std::numeric_limits<double>::min();
  double least = 0;
  for (const double value : given) {
    if (std::isinf(value)) refuse("the array holds infinity");
    largest = std::fmax(largest, std::abs(value));
    least = std::fmin(least, value);
  }
  if (scaled.gaps() == 0) return {std::move(scaled.cells), 0, {}, {}};
  for (double& value : scaled.cells) value /= largest;

  const SerialBlas serial_blas;
  const std::unique_ptr<TubalBackend> backend =
      resources.device == Device::cuda
          ? make_cuda_tubal_backend(tubal::Scheme::automatic, threads, 0)
          : make_cpu_tubal_backend(threads);
  const auto fit = [&](const DenseView<double>& cells, std::size_t rank, const CpOptions& each) {
    return cp<double>(cells, rank, each, resources);
  };
  Filled result = fill_by_best_blend(scaled, {*backend, fit, options.seed},
                                     [&](std::size_t tried, double rmse) {
                                       if (options.progress)
                                         options.progress(tried, rmse * largest);
                                     });

  for (std::size_t cell = 0; cell < given.size(); ++cell) {
    // If no known value is negative, a gap hardly is.
    const double value = least == 0 ? std::max(result.cells[cell], 0.0) : result.cells[cell];
    result.cells[cell] = std::isnan(given[cell]) ? value * largest : given[cell];
  }
  result.expected_rmse *= largest;
  for (FillMethod& method : result.methods) method.rmse *= largest;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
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
