#include "core/blas.hpp"
#include "core/converted.hpp"
#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/simd.hpp"
#include "models/tucker/cell_tree.hpp"
#include "models/tucker/tucker.hpp"
#include "sparse/entries.hpp"

namespace modeweave::detail {
namespace {

Shape checked_shape(const TuckerView& model) {
  check_order(model.factors.size());
  Shape shape;
  double cells = 1;
  for (const MatrixView<double>& factor : model.factors) {
    shape.push_back(static_cast<Index>(factor.rows));
    cells *= static_cast<double>(factor.cols);
  }
  if (cells == 0 || cells != static_cast<double>(model.core.size()))
    refuse("the core has ", model.core.size(), " cells, but the factors need ", cells);
  return shape;
}

Core core_of(const TuckerView& model) {
  Core core{{}, {model.core.begin(), model.core.end()}};
  for (const MatrixView<double>& factor : model.factors) core.sizes.push_back(factor.cols);
  return core;
}

}  // namespace

std::vector<double> dense_values(const TuckerView& model) {
  const Shape shape = checked_shape(model);
  check_shape(shape);
  require_memory(3 * cells_in(shape) * sizeof(double), "the dense array");
  Core array = core_of(model);
  for (const std::size_t mode : shortest_first(shape))
    array.multiply_axis(mode, converted<double>(model.factors[mode]).view());
  return std::move(array.cells);
}

std::vector<double> slice_errors(const TuckerView& model, Missing missing, const Bitif& tensor,
                                 std::size_t mode, int threads) {
  if (checked_shape(model) != tensor.shape || tensor.order() < 2)
    refuse("the tensor has another shape than the model");
  check_mode(mode, tensor.order());
  const SerialBlas serial_blas;
  const double scale = measure_values(tensor, threads).scale;
  Core core = core_of(model);
  for (double& cell : core.cells) cell *= scale;
  std::vector<Matrix<double>> factors;
  std::vector<Matrix<double>> grams;
  CellTree::Factors views;
  for (const MatrixView<double>& factor : model.factors) {
    views.push_back(factors.emplace_back(converted<double>(factor)).view());
    multiply(views.back().transposed(), views.back(),
             grams.emplace_back(factor.cols, factor.cols).data(), factor.cols);
  }
  std::vector<double> errors(tensor.shape[mode]);
  if (missing == Missing::zero) {
    Matrix<double> weighted(views[mode].rows, views[mode].cols);
    multiply(views[mode], core.slice_products(mode, grams).view(), weighted.data(),
             weighted.cols());
    for (std::size_t i = 0; i < weighted.rows() * weighted.cols(); ++i)
      errors[i / weighted.cols()] += weighted.data()[i] * factors[mode].data()[i];
  }
  const CellTree tree(tensor, shortest_first(tensor.shape), threads);
  const std::vector<double> expected = tree.evaluate(core, views);
  for (std::size_t cell = 0; cell < expected.size(); ++cell) {
    const double x = tree.cells.values[cell] * scale;
    const double m = expected[cell];
    errors[tree.cells.indices[mode][cell]] +=
        missing == Missing::zero ? x * (x - 2 * m) : (x - m) * (x - m);
  }
  for (double& error : errors) error = std::sqrt(std::max(error, 0.0)) / scale;
  return errors;
}

void evaluate(const TuckerView& model, const Batch& cells, double* values) {
  std::vector<double> rest(model.core.size() / model.factors[0].cols);
  for (std::size_t i = 0; i < cells.count; ++i) {
    const double* in = model.core.data();
    std::size_t size = model.core.size();
    for (std::size_t mode = 0; mode < model.factors.size(); ++mode, in = rest.data()) {
      const MatrixView<double> factor = model.factors[mode];
      size /= factor.cols;
      vectorized([=, row = cells.index[mode][i], out = rest.data()] {
        const double leading = factor(row, 0);
        for (std::size_t j = 0; j < size; ++j) out[j] = leading * in[j];
        for (std::size_t r = 1; r < factor.cols; ++r) {
          const double multiplier = factor(row, r);
          for (std::size_t j = 0; j < size; ++j) out[j] += multiplier * in[r * size + j];
        }
      });
    }
    values[i] = rest[0];
  }
}

std::vector<double> evaluate(const TuckerView& model, const Coordinates& coords, int threads) {
  std::vector<double> values(count_of(coords));
  for_each_batch(coords, checked_shape(model), threads, [&](std::size_t first, const Batch& batch) {
    evaluate(model, batch, &values[first]);
  });
  return values;
}

}  // namespace modeweave::detail
