// Given the rest, each P[k] is a polar factor. Given those, the rest is a CP model of the slices
// P[k]' X[k], which are never formed.
#include "models/parafac2/solvers.hpp"

namespace modeweave::detail {
namespace {

void update_rows(Factor& factor, const Factor& gram, const Factor& right, bool is_nonnegative) {
  if (!is_nonnegative) factor = solved(gram, right);
  for (int pass = 0; is_nonnegative && pass < 3; ++pass)
    sweep_nonnegative(gram, right.data(), factor.data(), factor.rows());
}

}  // namespace

double update_loadings(const Parafac2Problem& problem, const std::vector<Factor>& left,
                       const Factor& gram, Factor& loadings, Factor& filling) {
  const Factor right = problem.slices.summed_products(left);
  if (!problem.is_projection) update_rows(loadings, gram, right, problem.options.nonnegative[2]);
  double error = 1 - 2 * inner_product(cells_of(right), cells_of(loadings)) +
                 inner_product(cells_of(gram), cells_of(cross_product(loadings, loadings)));
  Factor next = problem.slices.model_at_gaps(left, loadings);
  // This takes away what the gaps added.
  error += 2 * inner_product(cells_of(filling), cells_of(next)) -
           inner_product(cells_of(next), cells_of(next));
  filling = std::move(next);
  return error;
}

ExtrapolatingSolver::Parameters DirectFitting::first() {
  return {{start_.scores, start_.common, start_.loadings, start_.filling}};
}

Iterate DirectFitting::sweep(Parameters& parameters) {
  // They cost little beside the products with the slices.
  constexpr int kInnerSweeps = 3;
  Factor& scores = parameters.moving[0];
  Factor& common = parameters.moving[1];
  Factor& loadings = parameters.moving[2];
  Factor& filling = parameters.moving[3];
  const std::size_t count = scores.rows();
  const std::size_t rank = scores.cols();
  problem_.slices.fill(filling);
  std::vector<Factor> left(count);
  std::vector<Factor> turns(count);      // P[k] is X[k] C times this.
  std::vector<Factor> projected(count);  // P[k]' X[k] C
  problem_.slices.for_each_product(loadings, [&](std::size_t k, Factor product) {
    const Factor gram = cross_product(product, product);
    const Factor aim = with_columns_scaled(common, &scores(k, 0));
    const Factor root =
        symmetric_power(times(times(aim, gram).view(), aim.view().transposed()), -0.5);
    turns[k] = cross_product(aim, root);
    projected[k] = cross_product(turns[k], gram);
    left[k] = std::move(product);
  });

  const Factor of_loadings = cross_product(loadings, loadings);
  for (int pass = 0; pass < (problem_.options.fit.tol > 0 ? kInnerSweeps : 1); ++pass) {
    Factor right(rank, rank, 0);
    for (std::size_t k = 0; k < count; ++k) {
      for (std::size_t s = 0; s < rank; ++s) {
        for (std::size_t r = 0; r < rank; ++r) right(s, r) += projected[k](s, r) * scores(k, r);
      }
    }
    if (!problem_.is_projection)
      common = solved(hadamard(cross_product(scores, scores), of_loadings), right);
    right = Factor(count, rank, 0);
    for (std::size_t k = 0; k < count; ++k) {
      for (std::size_t s = 0; s < rank; ++s) {
        for (std::size_t r = 0; r < rank; ++r) right(k, r) += projected[k](s, r) * common(s, r);
      }
    }
    update_rows(scores, hadamard(cross_product(common, common), of_loadings), right,
                problem_.options.nonnegative[0]);
  }

  for (std::size_t k = 0; k < count; ++k)
    left[k] = times(left[k], times(turns[k], with_columns_scaled(common, &scores(k, 0))));
  const Factor gram = hadamard(cross_product(scores, scores), cross_product(common, common));
  return least_squares_iterate(update_loadings(problem_, left, gram, loadings, filling));
}

Parafac2Parts DirectFitting::parts() const {
  const std::vector<Factor>& own = parameters().moving;
  Parafac2Parts parts{own[0], own[1], own[2], own[3], std::vector<Factor>(own[0].rows())};
  problem_.slices.fill(parts.filling);
  problem_.slices.for_each_product(parts.loadings, [&](std::size_t k, const Factor& product) {
    const Factor aim = with_columns_scaled(parts.common, &parts.scores(k, 0));
    parts.profiles[k] =
        times(polar_factor(times(product.view(), aim.view().transposed())), parts.common);
  });
  return parts;
}

}  // namespace modeweave::detail
