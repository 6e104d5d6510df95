// Gives one column of a factor the shape that its mode's constraint asks for.
#pragma once

#include "modeweave/cp_model.hpp"
#include "objective/prox/smoother.hpp"

namespace modeweave::detail {

class ProximalOperator {
 public:
  // One column's update, which may take several sweeps. Its numbers go by position.
  struct Column {
    std::vector<double> weights;  // The curvatures of the loss, over their mean.
    double mean_curvature = 0;    // Zero if the data says nothing of this column.
    Smoother::Factors smoothing = {};
    double strength = 0;
  };

  ProximalOperator(const Constraint& constraint, bool nonnegative, std::optional<double> smoothness,
                   Index dimension, double scale);

  // The mode's indices, by position.
  [[nodiscard]] const std::vector<std::size_t>& order() const { return order_; }
  // That binds the columns together, so orthogonal.hpp has its step.
  [[nodiscard]] bool is_orthogonal() const { return constraint_.orthogonal; }

  [[nodiscard]] static Column column_with(std::vector<double> curvatures);
  // The values come as the best for each row alone.
  void shape(Column& column, std::span<double> values, double noise) const;
  // Only what must hold exactly.
  void project(std::span<const double> weights, std::span<double> values) const;

 private:
  void shrink(const Column& column, std::span<double> values, double noise) const;

  const Constraint& constraint_;
  std::optional<double> smoothness_;
  bool nonnegative_;
  double scale_;
  std::vector<std::size_t> order_;
  std::optional<Smoother> smoother_;
};

}  // namespace modeweave::detail
