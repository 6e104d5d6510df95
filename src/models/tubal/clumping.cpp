#include "models/tubal/clumping.hpp"

#include <algorithm>
#include <span>

#include "models/tubal/decompose.hpp"

namespace modeweave::detail {
namespace {

// 1 where a cell is larger than their root mean square, less the mean of that. Gaps are zero.
template <class N>
std::vector<N> centred_pattern(std::span<const N> sparse, const N* data, double least_norm) {
  double squares = 0;
  double known = 0;
  for (std::size_t i = 0; i < sparse.size(); ++i) {
    squares += sparse[i].square();
    known += data[i].is_nan() ? 0 : 1;
  }
  if (!(squares > least_norm * least_norm)) return {};
  const auto is_large = [&](N cell) { return cell.square() > squares / known; };
  const double share = static_cast<double>(std::ranges::count_if(sparse, is_large)) / known;
  std::vector<N> pattern(sparse.size());
  for (std::size_t i = 0; i < sparse.size(); ++i) {
    if (!data[i].is_nan())
      pattern[i] = N::of(static_cast<typename N::Real>((is_large(sparse[i]) ? 1 : 0) - share));
  }
  return pattern;
}

}  // namespace

double clumping(TubalBackend& backend, const Tensor& sparse, const Tensor& data, const Basis& basis,
                double least_norm) {
  return with_number_type(sparse.scalar, [&]<class N>() {
    const std::vector<N> pattern =
        centred_pattern<N>({static_cast<const N*>(sparse.cells.get()), sparse.size()},
                           static_cast<const N*>(data.cells.get()), least_norm);
    if (pattern.empty()) return 1.0;
    const Slices slices = backend.to_slices({pattern.data(), sparse.scalar, sparse.shape}, basis);
    const double edge = 1 / std::sqrt(slices.rows) + 1 / std::sqrt(slices.cols);
    const double one_cell = std::sqrt(basis.gain / static_cast<double>(basis.length));
    const double shuffled = std::ranges::max(backend.norms(slices, nullptr)) * edge + one_cell;
    return largest_value(backend.svd(slices, Vectors::none).values) / shuffled;
  });
}

}  // namespace modeweave::detail
