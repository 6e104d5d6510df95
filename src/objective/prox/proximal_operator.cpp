#include "objective/prox/proximal_operator.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/shape.hpp"
#include "objective/prox/threshold.hpp"
#include "objective/prox/unimodal.hpp"

namespace modeweave::detail {

ProximalOperator::ProximalOperator(const Constraint& constraint, bool nonnegative,
                                   std::optional<double> smoothness, Index dimension, double scale)
    : constraint_(constraint),
      smoothness_(smoothness),
      nonnegative_(nonnegative),
      scale_(scale),
      order_(natural_order(dimension)) {
  std::vector<double> positions = constraint.positions;
  if (positions.empty()) positions.assign(order_.begin(), order_.end());
  std::ranges::stable_sort(order_, {}, [&](std::size_t i) { return positions[i]; });
  std::ranges::sort(positions);
  if (constraint.smooth && dimension > 2 && smoothness_ != 0)
    smoother_.emplace(positions, constraint.period);
}

ProximalOperator::Column ProximalOperator::column_with(std::vector<double> curvatures) {
  // A row with no data then follows its neighbours.
  constexpr double kLeastWeight = 1e-12;
  const double mean =
      std::reduce(curvatures.begin(), curvatures.end()) / static_cast<double>(curvatures.size());
  for (double& curvature : curvatures)
    curvature = mean > 0 ? std::max(curvature / mean, kLeastWeight) : 1;
  return {std::move(curvatures), mean};
}

void ProximalOperator::shape(Column& column, std::span<double> values, double noise) const {
  // Past this, a line's own equations are lost in rounding.
  constexpr double kMostStrength = 1e12;
  const std::vector<double> wanted(values.begin(), values.end());
  if (smoother_) {
    if (column.smoothing.rows() == 0) {
      column.strength = smoothness_ ? std::min(*smoothness_, kMostStrength)
                                    : smoother_->likeliest_strength(column.weights, values);
      column.smoothing = smoother_->factorise(column.weights, column.strength);
    }
    smoother_->smooth(column.smoothing, column.weights, values);
  }
  if (constraint_.l1) shrink(column, values, noise);
  project(column.weights, values);
  // A penalty sets the shape alone. If it set the size too, the other modes would only undo that.
  double overlap = 0;
  double squares = 0;
  for (std::size_t i = 0; (smoother_ || constraint_.l1) && i < values.size(); ++i) {
    overlap += column.weights[i] * values[i] * wanted[i];
    squares += column.weights[i] * values[i] * values[i];
  }
  if (!(overlap > 0 && squares > 0)) return;
  for (double& value : values) value *= overlap / squares;
}

void ProximalOperator::shrink(const Column& column, std::span<double> values, double noise) const {
  constexpr double kStandardErrors = 2;
  const double given = constraint_.l1.value_or(0) * scale_;
  double largest = 0;
  for (std::size_t i = 0; i < values.size(); ++i)
    largest =
        std::max(largest, column.weights[i] * (nonnegative_ ? values[i] : std::abs(values[i])));
  // A random start hardly overlaps the data, so the whole penalty would wipe it out.
  const double cut = std::min(
      (given > 0 ? given : kStandardErrors * std::sqrt(noise)) / std::sqrt(column.mean_curvature),
      largest / 2);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = soft_threshold(values[i], cut / column.weights[i], -HUGE_VAL);
}

void ProximalOperator::project(std::span<const double> weights, std::span<double> values) const {
  if (constraint_.unimodal) return make_unimodal(values, weights, nonnegative_);
  for (double& value : values) value = nonnegative_ ? std::max(value, 0.0) : value;
}

}  // namespace modeweave::detail
