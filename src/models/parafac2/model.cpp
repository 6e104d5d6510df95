#include "models/parafac2/model.hpp"

#include <cmath>

#include "core/blas.hpp"
#include "core/errors.hpp"
#include "core/shape.hpp"

namespace modeweave {
namespace detail {
namespace {

// Each slice's profiles times its scores, on the slices' scale. The gaps then get the model's
// values.
std::vector<Factor> filled_from(const Parafac2& model, ScaledSlices& slices, Factor& filling) {
  check_parafac2(model, &slices);
  if (slices.count() != model.profiles.size())
    refuse("there are ", slices.count(), " slices, but the model has ", model.profiles.size());
  Factor scores = with_columns_scaled(model.scores, model.weights.data());
  for (double& score : cells_of(scores)) score /= slices.norm();
  std::vector<Factor> left;
  for (std::size_t k = 0; k < slices.count(); ++k) {
    if (slices.rows(k) != model.profiles[k].rows())
      refuse("slice ", k, " has ", slices.rows(k), " rows, but the model's has ",
             model.profiles[k].rows());
    left.push_back(with_columns_scaled(model.profiles[k], &scores(k, 0)));
  }
  slices.fill(filling = slices.model_at_gaps(left, model.loadings));
  return left;
}

// The transpose of the pseudo-inverse.
Factor dual_basis(const Factor& a) { return times(a, symmetric_power(cross_product(a, a), -1)); }

}  // namespace

void check_parafac2(const Parafac2& model, const ScaledSlices* slices) {
  const std::size_t rank = model.weights.size();
  check_rank(rank);
  if (model.profiles.empty()) refuse("the model has no slices");
  check_matrix(model.scores.view(), model.profiles.size(), rank, "the scores");
  check_matrix(model.loadings.view(), model.loadings.rows(), rank, "the loadings");
  for (const Factor& own : model.profiles)
    check_matrix(own.view(), std::max(own.rows(), rank), rank, "a slice's profiles");
  if (slices != nullptr && slices->cols() != model.loadings.rows())
    refuse("the slices have ", slices->cols(), " columns, but the model has ",
           model.loadings.rows());
}

Factor common_part(const Parafac2& model) {
  Factor mean(model.weights.size(), model.weights.size(), 0);
  for (const Factor& own : model.profiles)
    multiply(own.view().transposed(), own.view(), mean.data(), mean.cols(),
             1 / static_cast<double>(model.profiles.size()), 1.0);
  return symmetric_power(std::move(mean), 0.5);
}

std::vector<double> squared_errors(const Parafac2& model, ScaledSlices& slices) {
  Factor filling;
  const std::vector<Factor> left = filled_from(model, slices, filling);
  const Factor gram = cross_product(model.loadings, model.loadings);
  std::vector<double> errors(slices.count());
  slices.for_each_product(model.loadings, [&](std::size_t k, const Factor& product) {
    errors[k] =
        std::max(slices.known_squares(k) + slices.squares_at_gaps(filling, k) -
                     2 * inner_product(cells_of(product), cells_of(left[k])) +
                     inner_product(cells_of(gram), cells_of(cross_product(left[k], left[k]))),
                 0.0);
  });
  return errors;
}

}  // namespace detail

using namespace detail;

std::vector<double> slice_errors(const Parafac2& model, const std::vector<Slice>& slices) {
  const SerialBlas serial_blas;
  ScaledSlices data(slices, 1);
  std::vector<double> errors = squared_errors(model, data);
  for (double& error : errors) error = data.norm() * std::sqrt(error);
  return errors;
}

// The core is the identity, plus the residuals times each factor's pseudo-inverse.
double core_consistency(const Parafac2& model, const std::vector<Slice>& slices) {
  const SerialBlas serial_blas;
  ScaledSlices data(slices, 1);
  Factor filling;
  const std::vector<Factor> left = filled_from(model, data, filling);
  const std::size_t rank = model.weights.size();
  std::vector<double> roots;
  for (const double weight : model.weights) roots.push_back(std::cbrt(weight / data.norm()));
  const auto dual_of = [&](const Factor& a) {
    return dual_basis(with_columns_scaled(a, roots.data()));
  };
  const Factor dual = dual_of(model.loadings);
  const Factor overlap = cross_product(model.loadings, dual);
  Factor by_slice(data.count(), rank * rank);
  data.for_each_product(dual, [&](std::size_t k, Factor residuals) {
    multiply(left[k].view(), overlap.view(), residuals.data(), rank, -1.0, 1.0);
    const Factor own = cross_product(dual_of(model.profiles[k]), residuals);
    std::ranges::copy(cells_of(own), &by_slice(k, 0));
  });
  const Factor excess = cross_product(dual_of(model.scores), by_slice);
  return 100 * (1 - inner_product(cells_of(excess), cells_of(excess)) / static_cast<double>(rank));
}

std::vector<Matrix<double>> projections(const Parafac2& model) {
  check_parafac2(model);
  const SerialBlas serial_blas;
  const Factor common = common_part(model);
  std::vector<Factor> parts;
  for (const Factor& own : model.profiles) parts.push_back(polar_factor(times(own, common)));
  parts.push_back(common);
  return parts;
}

Parafac2 in_standard_form(Parafac2 model) {
  check_parafac2(model);
  const std::size_t rank = model.weights.size();
  model.scores = with_columns_scaled(std::move(model.scores), model.weights.data());
  const std::vector<double> sizes = normalize_columns(model.loadings);
  for (std::size_t k = 0; k < model.profiles.size(); ++k) {
    Factor& profiles = model.profiles[k];
    const std::vector<double> own = normalize_columns(profiles);
    // A sign that went to the scores would change the profiles' cross products, unless all of a
    // slice's go, or all of a component's.
    std::vector<double> signs;
    double lean = 0;
    for (std::size_t r = 0; r < rank; ++r) {
      model.scores(k, r) *= std::abs(own[r] * sizes[r]);
      signs.push_back(std::copysign(1, own[r]) * std::copysign(1, sizes[r]));
      lean += model.scores(k, r) * std::copysign(1, model.scores(0, r));
    }
    for (std::size_t r = 0; lean < 0 && r < rank; ++r) {
      model.scores(k, r) *= -1;
      signs[r] *= -1;
    }
    profiles = with_columns_scaled(std::move(profiles), signs.data());
  }
  std::vector<double> weights = normalize_columns(model.scores);
  std::vector<double> signs;
  for (double& weight : weights) {
    signs.push_back(std::copysign(1, weight));
    weight = std::abs(weight);
  }
  const std::vector<std::size_t> order = largest_first(weights);
  for (std::size_t r = 0; r < rank; ++r) model.weights[r] = weights[order[r]];
  model.scores = columns_at(model.scores, order);
  model.loadings = columns_at(model.loadings, order);
  for (Factor& own : model.profiles)
    own = columns_at(with_columns_scaled(std::move(own), signs.data()), order);
  return model;
}

}  // namespace modeweave
