// Every loss, and what back ends compute from one.
#pragma once

#include <vector>

#include <every_loss.hpp>  // CMake lists the files of losses/ in it.

namespace modeweave::detail {

template <int Number>
concept NumbersALoss = requires { LossRule<static_cast<Loss>(Number)>::kTraits; };

// Calls body(rule) with this loss's LossRule.
template <int Number = 0, class Body>
MODEWEAVE_SHARED auto with_loss_rule(Loss loss, const Body& body) {
  if constexpr (NumbersALoss<Number + 1>) {
    if (loss != static_cast<Loss>(Number)) return with_loss_rule<Number + 1>(loss, body);
  }
  return body(LossRule<static_cast<Loss>(Number)>{});
}

// In the order of the enumeration.
template <int Number = 0>
std::vector<LossTraits> all_losses(std::vector<LossTraits> earlier = {}) {
  if constexpr (NumbersALoss<Number>) {
    earlier.push_back(LossRule<static_cast<Loss>(Number)>::kTraits);
    return all_losses<Number + 1>(std::move(earlier));
  } else {
    return earlier;
  }
}

inline const LossTraits& traits_of(Loss loss) {
  static const std::vector<LossTraits> all = all_losses();
  return all.at(static_cast<std::size_t>(loss));
}

inline bool is_for_counts(Loss loss) { return traits_of(loss).is_for_counts; }
inline bool is_likelihood(Loss loss) { return traits_of(loss).range != nullptr; }

// Sums over stored cells. It has no initialisers, so that a GPU's shared memory can hold it.
struct LossSums {
  double loss;
  double squared_derivatives;
  double squared_errors;
  double values;
  double model_values;
  double products;

  template <class Rule>
  MODEWEAVE_SHARED static LossSums of(double x, double m, double delta) {
    const double slope = Rule::derivative(x, m, delta);
    const double mean = Rule::expected(m, delta);
    return {Rule::value(x, m, delta), slope * slope, (x - mean) * (x - mean), x, m, x * mean};
  }
  MODEWEAVE_SHARED void operator+=(const LossSums& more) {
    loss += more.loss;
    squared_derivatives += more.squared_derivatives;
    squared_errors += more.squared_errors;
    values += more.values;
    model_values += more.model_values;
    products += more.products;
  }
};

// The least-squares term, weight (m - target)^2 / 2, that stands in for one cell's loss.
struct Reweighted {
  double weight;
  double target;

  template <class Rule>
  MODEWEAVE_SHARED static Reweighted of(double x, double m, double delta) {
    // A likelihood's curvature has no bound at zero, and its root must fit in float32.
    constexpr double kLeast = 1e-20;
    if constexpr (Rule::kTraits.range != nullptr) m = m > kLeast ? m : kLeast;
    const double weight = Rule::curvature(x, m, delta);
    return {weight, m - Rule::derivative(x, m, delta) / weight};
  }
};

struct LossFunction {
  Loss kind = Loss::gaussian;
  double delta = 0;

  [[nodiscard]] MODEWEAVE_SHARED LossSums terms(double x, double m) const {
    return with_loss_rule(kind,
                          [&](auto rule) { return LossSums::of<decltype(rule)>(x, m, delta); });
  }
  [[nodiscard]] MODEWEAVE_SHARED double derivative(double x, double m) const {
    return with_loss_rule(kind, [&](auto rule) { return rule.derivative(x, m, delta); });
  }
  [[nodiscard]] MODEWEAVE_SHARED Reweighted reweighted(double x, double m) const {
    return with_loss_rule(kind,
                          [&](auto rule) { return Reweighted::of<decltype(rule)>(x, m, delta); });
  }

  [[nodiscard]] bool accepts(double x) const {
    return with_loss_rule(kind, [&](auto rule) { return rule.accepts(x); });
  }
  [[nodiscard]] MODEWEAVE_SHARED double expected(double m) const {
    return with_loss_rule(kind, [&](auto rule) { return rule.expected(m, delta); });
  }
  [[nodiscard]] MODEWEAVE_SHARED double model_value(double mean) const {
    return with_loss_rule(kind, [&](auto rule) { return rule.model_value(mean, delta); });
  }
  // Twice what the loss is above its least for x.
  [[nodiscard]] MODEWEAVE_SHARED double deviance(double x, double m) const {
    return 2 * (terms(x, m).loss - terms(x, model_value(x)).loss);
  }
};

}  // namespace modeweave::detail
