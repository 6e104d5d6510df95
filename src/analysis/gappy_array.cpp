#include "analysis/gappy_array.hpp"

#include <algorithm>
#include <numeric>

namespace modeweave::detail {

std::size_t GappyArray::gaps() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(cells, [](double x) { return std::isnan(x); }));
}

std::size_t GappyArray::stride(std::size_t axis) const {
  std::size_t step = 1;
  for (std::size_t later = axis + 1; later < shape.size(); ++later) step *= shape[later];
  return step;
}

std::vector<bool> GappyArray::empty_slices(std::size_t axis) const {
  std::vector<bool> empty(shape[axis], true);
  for_each_fiber(axis, [&, step = stride(axis)](std::size_t first) {
    for (std::size_t i = 0; i < empty.size(); ++i) empty[i] = empty[i] && is_gap(first + i * step);
  });
  return empty;
}

std::vector<bool> GappyArray::in_empty_fibers(std::optional<std::size_t> axis) const {
  std::vector<bool> empty(cells.size());
  if (!axis) return empty;
  for_each_fiber(*axis, [&, step = stride(*axis), size = shape[*axis]](std::size_t first) {
    for (std::size_t i = 0; i < size; ++i) {
      if (!is_gap(first + i * step)) return;
    }
    for (std::size_t i = 0; i < size; ++i) empty[first + i * step] = true;
  });
  return empty;
}

GappyArray GappyArray::permuted(const ModeOrder& order) const {
  GappyArray result;
  for (const std::size_t axis : order) result.shape.push_back(shape[axis]);
  for (const std::size_t cell : cells_in_order(order)) result.cells.push_back(cells[cell]);
  return result;
}

std::vector<std::size_t> GappyArray::cells_in_order(const ModeOrder& order) const {
  std::vector<std::size_t> sources = {0};
  for (const std::size_t axis : order) {
    const std::size_t step = stride(axis);
    std::vector<std::size_t> longer;
    longer.reserve(sources.size() * shape[axis]);
    for (const std::size_t first : sources) {
      for (std::size_t i = 0; i < shape[axis]; ++i) longer.push_back(first + i * step);
    }
    sources = std::move(longer);
  }
  return sources;
}

GappyArray GappyArray::middle(std::size_t most) const {
  GappyArray block{shape, {}};
  while (cells_in(block.shape) > static_cast<double>(most)) {
    Index& longest = *std::ranges::max_element(block.shape);
    longest -= longest / 16 + 1;
  }
  block.cells.resize(static_cast<std::size_t>(cells_in(block.shape)));
  for (std::size_t cell = 0; cell < block.cells.size(); ++cell) {
    std::size_t source = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      source =
          source * shape[axis] + block.index(cell, axis) + (shape[axis] - block.shape[axis]) / 2;
    block.cells[cell] = cells[source];
  }
  return block;
}

GappyArray interpolated(GappyArray x, std::size_t axis) {
  const std::size_t step = x.stride(axis);
  const std::size_t size = x.shape[axis];
  std::vector<double> places =
      axis < x.positions.size() ? x.positions[axis] : std::vector<double>();
  ModeOrder order = natural_order(size);
  if (places.empty()) places.assign(order.begin(), order.end());
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return places[i]; });
  std::ranges::sort(places);
  x.for_each_fiber(axis, [&](std::size_t first) {
    const auto at = [&](std::size_t i) -> double& { return x.cells[first + order[i] * step]; };
    for (std::size_t begin = 0, end = 0; begin < size; begin = end + 1) {
      for (end = begin; end < size && std::isnan(at(end));) ++end;
      if (end - begin == size) return;
      const std::size_t left = begin > 0 ? begin - 1 : end;
      const std::size_t right = end < size ? end : left;
      const double span = places[right] - places[left];
      for (std::size_t i = begin; i < end; ++i)
        at(i) = std::lerp(at(left), at(right), span > 0 ? (places[i] - places[left]) / span : 0.5);
    }
  });
  return x;
}

GappyArray averaged(GappyArray x, std::size_t axis) {
  const std::size_t step = x.stride(axis);
  x.for_each_fiber(axis, [&](std::size_t first) {
    const std::size_t end = first + x.shape[axis] * step;
    double sum = 0;
    double count = 0;
    for (std::size_t cell = first; cell < end; cell += step) {
      sum += x.is_gap(cell) ? 0 : x.cells[cell];
      count += x.is_gap(cell) ? 0 : 1;
    }
    for (std::size_t cell = first; count > 0 && cell < end; cell += step) {
      if (x.is_gap(cell)) x.cells[cell] = sum / count;
    }
  });
  return x;
}

GappyArray with_no_gaps(GappyArray x) {
  for (const std::size_t axis : shortest_first(x.shape)) x = averaged(std::move(x), axis);
  return x;
}

}  // namespace modeweave::detail
