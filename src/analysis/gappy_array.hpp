// A dense array in which NaN marks a gap, and the plain ways to fill it.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "core/shape.hpp"

namespace modeweave::detail {

// An array with fewer cells is tested several times over, and one with twice as many is large.
inline constexpr std::size_t kTrialCells = 300'000;

struct GappyArray {
  Shape shape;
  std::vector<double> cells;
  std::vector<std::vector<double>> positions = {};  // As in FillOptions.

  [[nodiscard]] bool is_gap(std::size_t cell) const { return std::isnan(cells[cell]); }
  [[nodiscard]] std::size_t gaps() const;
  [[nodiscard]] std::size_t stride(std::size_t axis) const;
  [[nodiscard]] std::size_t index(std::size_t cell, std::size_t axis) const {
    return cell / stride(axis) % shape[axis];
  }
  // Calls visit(first) for each fiber along the axis.
  template <class Visit>
  void for_each_fiber(std::size_t axis, const Visit& visit) const {
    const std::size_t step = stride(axis);
    for (std::size_t block = 0; block < cells.size(); block += step * shape[axis]) {
      for (std::size_t first = block; first < block + step; ++first) visit(first);
    }
  }
  // Whether each slice of the axis has no known cell.
  [[nodiscard]] std::vector<bool> empty_slices(std::size_t axis) const;
  // Whether each cell lies in a fiber along the axis that has no known cell. With no axis, none
  // does.
  [[nodiscard]] std::vector<bool> in_empty_fibers(std::optional<std::size_t> axis) const;
  // Axis i of the result is axis order[i] of this.
  [[nodiscard]] GappyArray permuted(const ModeOrder& order) const;
  // Where each cell of that result is in this.
  [[nodiscard]] std::vector<std::size_t> cells_in_order(const ModeOrder& order) const;
  // A block from the middle, of at most this many cells.
  [[nodiscard]] GappyArray middle(std::size_t most) const;
};

// Straight lines between known cells, and the nearest one past the ends. Empty fibers stay empty.
GappyArray interpolated(GappyArray x, std::size_t axis);

// Each fiber's mean. Along days, that is the historical average. Empty fibers stay empty.
GappyArray averaged(GappyArray x, std::size_t axis);

// Fills whatever is left, by averages along each axis in turn.
GappyArray with_no_gaps(GappyArray x);

struct HiddenCells {
  std::vector<std::size_t> cells;
  std::vector<std::size_t> gaps;  // Cells that were hidden together have one number.
};

// Some known cells, about a tenth, in the pattern of the gaps: single cells, runs, fibers or
// blocks. Empty fibers along `keep_gaps` are not to be filled, so they are no part of the pattern.
HiddenCells cells_to_hide(const GappyArray& x, std::uint64_t seed,
                          std::optional<std::size_t> keep_gaps = {});

}  // namespace modeweave::detail
