// Each axis has a copy of the array, from which it takes what its small singular values hold. The
// gaps lose the mean of those parts. A copy is then the new array, plus a share of its own part.
#include "analysis/unfolding_fill.hpp"

#include "core/blas.hpp"
#include "core/converted.hpp"
#include "core/interrupts.hpp"
#include "core/simd.hpp"
#include "core/threads.hpp"
#include "dense/array.hpp"

namespace modeweave::detail {
namespace {

struct Unfolding {
  DenseArray<float> copy;
  std::size_t mode;
  double largest = 0;  // The first step's largest singular value, squared.

  void keep_what_shrinking_takes(Shrinkage shrinkage, double threshold, int threads) {
    Matrix<double> vectors =
        converted<double>(slice_products(copy.view(), copy.view(), mode, threads));
    const std::vector<double> values = diagonalize(vectors);
    const std::size_t size = values.size();
    if (largest == 0) largest = std::max(values.back(), 1e-300);
    Matrix<double> lost = vectors;
    for (std::size_t k = 0; k < size; ++k) {
      const double kept =
          kept_fraction(shrinkage, values[k], threshold * threshold * largest, size - 1 - k, size);
      for (double& number : std::span(&lost(k, 0), size)) number *= 1 - kept;
    }
    const Matrix<float> filter =
        converted<float>(product_of(vectors.view().transposed(), lost.view()));
    copy = mode_product(copy.view(), mode, filter.view(), threads);
  }
};

void merge_parts(std::vector<Unfolding>& parts, const Buffer<std::uint8_t>& is_gap, float decay,
                 Buffer<float>& current, int threads) {
  constexpr std::size_t kCells = 2048;
  parallel_chunks(current.size(), kCells, threads, [&](auto, std::size_t begin, std::size_t end) {
    vectorized(
        [&parts, decay, count = end - begin, begin, gaps = &is_gap[begin], now = &current[begin]] {
          float change[kCells] = {};
          for (const Unfolding& part : parts) {
            for (std::size_t i = 0; i < count; ++i) change[i] -= part.copy.cells[begin + i];
          }
          const float share = 1 / static_cast<float>(parts.size());
          for (std::size_t i = 0; i < count; ++i)
            now[i] += change[i] *= share * static_cast<float>(gaps[i]);
          for (Unfolding& part : parts) {
            float* const own = &part.copy.cells[begin];
            for (std::size_t i = 0; i < count; ++i) own[i] = now[i] + decay * (own[i] + change[i]);
          }
        });
  });
}

}  // namespace

GappyArray fill_by_unfoldings_in_place(const GappyArray& x, GappyArray guess, Shrinkage shrinkage,
                                       Thresholds thresholds, int threads) {
  // With the longest axis first, its unfolding is a matrix as it lies, and either side will serve.
  ModeOrder order = natural_order(x.shape.size());
  const std::size_t longest = shortest_first(x.shape).back();
  const bool is_tall = 1.0 * x.shape[longest] * x.shape[longest] >= cells_in(x.shape);
  if (is_tall) std::swap(order[0], order[longest]);
  const auto arranged = [&](const GappyArray& array) {
    return permuted(DenseArray<float>(DenseView<double>{array.cells.data(), x.shape}).view(),
                    order);
  };
  DenseArray<float> current = arranged(x);
  Buffer<std::uint8_t> is_gap(current.cells.size());
  std::ranges::transform(current.cells, is_gap.begin(),
                         [](float cell) { return std::isnan(cell); });
  current = arranged(std::exchange(guess, {}));
  std::vector<Unfolding> parts;
  // A matrix's two unfoldings are one.
  for (std::size_t mode = order.size() == 2 ? 1 : 0; mode < order.size(); ++mode) {
    parts.push_back({current, mode});
    if (mode != 0 || !is_tall) continue;
    parts[0].copy.shape = {current.shape[0], static_cast<Index>(is_gap.size() / current.shape[0])};
    parts[0].mode = 1;
  }
  for (int step = 0; step < thresholds.steps; ++step) {
    check_interrupt();
    for (Unfolding& part : parts)
      part.keep_what_shrinking_takes(shrinkage, thresholds.at(step), threads);
    merge_parts(parts, is_gap, static_cast<float>(thresholds.decay()), current.cells, threads);
  }
  parts.clear();
  current = permuted(current.view(), order);
  return {x.shape, {current.cells.begin(), current.cells.end()}, x.positions};
}

}  // namespace modeweave::detail
