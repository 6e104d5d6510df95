#include "core/errors.hpp"
#include "core/simd.hpp"
#include "models/tucker/tucker.hpp"
#include "sparse/entries.hpp"

namespace modeweave::detail {

std::vector<double> evaluate(const TuckerView& model, const Coordinates& coords, int threads) {
  check_order(model.factors.size());
  Shape shape;
  double cells = 1;
  for (const MatrixView<double>& factor : model.factors) {
    shape.push_back(static_cast<Index>(factor.rows));
    cells *= static_cast<double>(factor.cols);
  }
  if (cells == 0 || cells != static_cast<double>(model.core.size()))
    refuse("the core has ", model.core.size(), " cells, but the factors need ", cells);
  std::vector<double> values(count_of(coords));
  for_each_batch(coords, shape, threads, [&](std::size_t first, const Batch& batch) {
    std::vector<double> rest(model.core.size() / model.factors[0].cols);
    for (std::size_t i = 0; i < batch.count; ++i) {
      const double* in = model.core.data();
      std::size_t size = model.core.size();
      for (std::size_t mode = 0; mode < shape.size(); ++mode, in = rest.data()) {
        const MatrixView<double> factor = model.factors[mode];
        size /= factor.cols;
        vectorized([=, row = batch.index[mode][i], out = rest.data()] {
          const double leading = factor(row, 0);
          for (std::size_t j = 0; j < size; ++j) out[j] = leading * in[j];
          for (std::size_t r = 1; r < factor.cols; ++r) {
            const double multiplier = factor(row, r);
            for (std::size_t j = 0; j < size; ++j) out[j] += multiplier * in[r * size + j];
          }
        });
      }
      values[first + i] = rest[0];
    }
  });
  return values;
}

}  // namespace modeweave::detail
