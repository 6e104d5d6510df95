#include <cmath>
#include <numeric>

#include "core/errors.hpp"
#include "dense/array.hpp"
#include "modeweave/study.hpp"

namespace modeweave {

using namespace detail;

namespace {

// Runs body(cell, its offset's place, its scale's place). A place is 0 if there are none.
template <class Body>
void for_each_level(const Preparation& own, const Shape& shape, const Body& body) {
  const auto cells = static_cast<std::size_t>(cells_in(shape));
  const AroundMode across(shape, own.center.value_or(0));
  const AroundMode within(shape, own.scale.value_or(0));
  for (std::size_t cell = 0; cell < cells; ++cell)
    body(cell,
         own.center ? cell / (across.size * across.inner) * across.inner + cell % across.inner : 0,
         own.scale ? cell / within.inner % within.size : 0);
}

void check_preparation(const Preparation& own, const Shape& shape) {
  if (shape.size() != own.shape.size())
    refuse("the array has ", shape.size(), " modes, but the model has ", own.shape.size());
  for (const std::optional<std::size_t>& mode : {own.center, own.scale})
    check_mode(mode.value_or(0), shape.size());
  const double fibers = own.center ? cells_in(own.shape) / own.shape[*own.center] : 0;
  if (static_cast<double>(own.offsets.size()) != fibers ||
      own.scales.size() != (own.scale ? own.shape[*own.scale] : 0))
    refuse("the offsets and scales do not match the shape");
  for (std::size_t mode = 0; mode < shape.size(); ++mode) {
    if (shape[mode] != own.shape[mode] && (mode == own.scale || (own.center && mode != own.center)))
      refuse("the model has no ", mode == own.scale ? "scales" : "means",
             " for new labels of mode ", mode);
  }
}

std::vector<double> converted_cells(const Preparation& own, const DenseView<double>& x,
                                    bool restores) {
  check_preparation(own, x.shape);
  std::vector<double> cells(static_cast<std::size_t>(cells_in(x.shape)));
  for_each_level(own, x.shape, [&](std::size_t cell, std::size_t fiber, std::size_t slice) {
    const double offset = own.center ? own.offsets[fiber] : 0;
    const double scale = own.scale ? own.scales[slice] : 1;
    cells[cell] = restores ? offset + scale * x.data[cell] : (x.data[cell] - offset) / scale;
  });
  return cells;
}

double mean_or(const std::vector<double>& numbers, double otherwise) {
  double sum = 0;
  double count = 0;
  for (const double number : numbers) {
    sum += std::isnan(number) ? 0 : number;
    count += std::isnan(number) ? 0 : 1;
  }
  return count > 0 ? sum / count : otherwise;
}

}  // namespace

Preparation preparation_of(const DenseView<double>& x, std::optional<std::size_t> center,
                           std::optional<std::size_t> scale) {
  check_shape(x.shape);
  Preparation own{x.shape, center, {}, scale};
  for (const std::optional<std::size_t>& mode : {center, scale})
    check_mode(mode.value_or(0), x.shape.size());
  // Of each cell's term(cell, fiber), by fiber or by slice. One with no known cell gets the
  // others'.
  const auto means = [&](std::size_t count, bool by_fiber, const auto& term) {
    std::vector<double> sums(count);
    std::vector<double> counts(count);
    for_each_level(own, x.shape, [&](std::size_t cell, std::size_t fiber, std::size_t slice) {
      if (std::isnan(x.data[cell])) return;
      sums[by_fiber ? fiber : slice] += term(cell, fiber);
      ++counts[by_fiber ? fiber : slice];
    });
    std::ranges::transform(sums, counts, sums.begin(), std::divides{});
    std::ranges::replace_if(sums, [](double mean) { return std::isnan(mean); }, mean_or(sums, 0));
    if (!std::isfinite(mean_or(sums, 0))) refuse("the array holds infinity, or values past 1e150");
    return sums;
  };
  if (center)
    own.offsets = means(static_cast<std::size_t>(cells_in(x.shape)) / x.shape[*center], true,
                        [&](std::size_t cell, std::size_t) { return x.data[cell]; });
  if (!scale) return own;
  const auto squares = [&](bool is_centred) {
    return means(x.shape[*scale], false, [&](std::size_t cell, std::size_t fiber) {
      return std::pow(x.data[cell] - (is_centred ? own.offsets[fiber] : 0), 2);
    });
  };
  own.scales = squares(center.has_value());
  // What centring leaves of a constant slice is rounding, which must not be blown up.
  std::ranges::transform(
      own.scales, squares(false), own.scales.begin(), [](double left, double whole) {
        return left > 1e-26 * whole ? std::sqrt(left) : whole > 0 ? std::sqrt(whole) : 1;
      });
  return own;
}

std::vector<double> prepared(const Preparation& preparation, const DenseView<double>& x) {
  return converted_cells(preparation, x, false);
}

std::vector<double> restored(const Preparation& preparation, const DenseView<double>& x) {
  return converted_cells(preparation, x, true);
}

Matrix<double> levels_at(const Preparation& preparation, MatrixView<std::int64_t> cells) {
  const Shape& shape = preparation.shape;
  check_preparation(preparation, shape);
  if (cells.cols != shape.size())
    refuse("the coordinates have ", cells.cols, " modes, but the model has ", shape.size());
  const double usual_offset = mean_or(preparation.offsets, 0);
  const double usual_scale = mean_or(preparation.scales, 1);
  Matrix<double> levels(2, cells.rows);
  for (std::size_t cell = 0; cell < cells.rows; ++cell) {
    std::size_t fiber = 0;
    bool has_offset = preparation.center.has_value();
    levels(1, cell) = usual_scale;
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      const auto index = static_cast<std::size_t>(cells(cell, mode));
      if (mode == preparation.scale && index < shape[mode])
        levels(1, cell) = preparation.scales[index];
      if (mode == preparation.center) continue;
      has_offset = has_offset && index < shape[mode];
      fiber = fiber * shape[mode] + index;
    }
    levels(0, cell) = has_offset ? preparation.offsets[fiber] : usual_offset;
  }
  return levels;
}

}  // namespace modeweave
