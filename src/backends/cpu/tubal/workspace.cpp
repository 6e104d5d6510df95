#include "backends/cpu/tubal/workspace.hpp"

#include <algorithm>

#include "backends/cpu/tubal/planes.hpp"
#include "core/blas.hpp"
#include "core/memory.hpp"

namespace modeweave::detail {

TubalWorkspace::TubalWorkspace(int threads) : threads_(blas_callers(threads)) {}

Tensor TubalWorkspace::tensor(Scalar scalar, const Extents& shape) const {
  require_memory(bytes_of(scalar, shape), "a tensor");
  return {cached_buffer(shape[0] * shape[1] * shape[2] * size_of(scalar)), scalar, shape};
}

Slices TubalWorkspace::slices(const SliceLayout& layout, std::size_t rows, std::size_t cols) const {
  require_memory(bytes_of(layout.precision, {rows, cols, plane_count(layout)}), "a spectrum");
  Slices result{layout, rows, cols, {}};
  result.data =
      cached_buffer(plane_count(layout) * plane_stride(result) * size_of(layout.precision));
  return result;
}

std::size_t TubalWorkspace::grain_for(std::size_t count, std::size_t unit, double cost) const {
  constexpr double kWorthATask = 30e3;
  const auto worthwhile = static_cast<std::size_t>(kWorthATask / cost) + 1;
  const std::size_t even = count / (16 * static_cast<std::size_t>(threads_));
  return round_up(std::max(worthwhile, even), unit);
}

}  // namespace modeweave::detail
