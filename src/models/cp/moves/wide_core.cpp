#include "models/cp/moves/wide_core.hpp"

#include "core/blas.hpp"

namespace modeweave::detail {
namespace {

// An orthonormal basis of the columns, as rows. Directions that rounding could have made are left
// out.
Matrix<double> basis_of(const Matrix<double>& factor) {
  constexpr double kLeastEigenvalue = 1e-9;
  const std::size_t rank = factor.cols();
  Columns columns(gram_of(factor.view(), 1));
  const std::vector<double> values = diagonalize(columns.cosines);
  const auto count = static_cast<std::size_t>(std::ranges::count_if(
      values, [&](double value) { return value > kLeastEigenvalue * values.back(); }));
  Matrix<double> mix(count, rank);
  for (std::size_t i = 0, k = rank - 1; i < count; ++i, --k) {
    for (std::size_t r = 0; r < rank; ++r)
      mix(i, r) = columns.cosines(k, r) / std::sqrt(values[k]) / (columns.norms[r] + 1e-300) *
                  (columns.norms[r] > 0 ? 1 : 0);
  }
  return product_of(mix.view(), factor.view().transposed());
}

}  // namespace

bool wide_core_pays(const Shape& shape, double nonzeros, std::size_t wide_rank) {
  double core = 1;
  for (const Index size : shape)
    core *= static_cast<double>(std::min<std::size_t>(size, wide_rank));
  return std::max(cells_in(shape) / std::ranges::max(shape), 4 * core) <= nonzeros;
}

template <class T>
WideCore wide_core(RawModel<T> wide, Engine<T>& products) {
  const std::size_t order = wide.factors.size();
  WideCore found{{products.shape(), {}, {}}, {wide.weights, {}}};
  std::vector<std::size_t> ranks;
  for (std::size_t mode = 0; mode < order; ++mode) {
    const Matrix<double> factor = converted<double>(std::move(wide.factors[mode]));
    ranks.push_back(found.tensor.bases.emplace_back(basis_of(factor)).rows());
    found.model.factors.push_back(found.tensor.projected(mode, factor.view()));
    for (std::size_t r = 0; r < wide.weights.size(); ++r)
      found.model.weights[r] /= wide.norms[mode][r] > 0 ? wide.norms[mode][r] : 1;
  }
  const std::unique_ptr<TtmChain> chain = products.ttm_chain(ranks, kDTypeOf<T>);
  for (std::size_t mode = 0; mode < order; ++mode)
    chain->set_factor(mode, found.tensor.bases[mode].view().transposed());
  const ModeOrder axes = chain->mode_order();
  chain->leave_out(axes[0], false);
  const Matrix<double> cells = chain->core();
  Shape sizes;
  ModeOrder places(order);
  for (const std::size_t mode : axes) {
    places[mode] = sizes.size();
    sizes.push_back(static_cast<Index>(ranks[mode]));
  }
  found.tensor.core = permuted(DenseView<double>{cells.data(), sizes}, places);
  return found;
}

template WideCore wide_core(RawModel<float>, Engine<float>&);
template WideCore wide_core(RawModel<double>, Engine<double>&);

}  // namespace modeweave::detail
