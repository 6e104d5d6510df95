#include "models/complex/algebra.hpp"

#include <numeric>
#include <utility>

#include "core/blas.hpp"
#include "core/errors.hpp"
#include "core/lapack.hpp"
#include "core/memory.hpp"
#include "dense/factors.hpp"

namespace modeweave {
namespace detail {

ComplexMatrix conjugate(ComplexMatrix a) {
  for (Complex& cell : std::span(a.data(), a.rows() * a.cols())) cell = std::conj(cell);
  return a;
}

ComplexMatrix khatri_rao(const std::vector<MatrixView<Complex>>& factors, std::size_t rank) {
  ComplexMatrix product(1, rank, 1);
  for (const MatrixView<Complex>& factor : factors) {
    ComplexMatrix longer(product.rows() * factor.rows, rank);
    for (std::size_t p = 0; p < product.rows(); ++p) {
      for (std::size_t i = 0; i < factor.rows; ++i) {
        for (std::size_t r = 0; r < rank; ++r)
          longer(p * factor.rows + i, r) = product(p, r) * factor(i, r);
      }
    }
    product = std::move(longer);
  }
  return product;
}

DenseArray<Complex> complex_mode_product(const DenseView<Complex>& x, std::size_t mode,
                                         MatrixView<Complex> matrix) {
  const auto [outer, size, inner] = AroundMode(x.shape, mode);
  Shape shape = x.shape;
  shape[mode] = static_cast<Index>(matrix.rows);
  DenseArray<Complex> product(shape);
  if (inner == 1)
    multiply<Complex>({x.data, outer, size}, matrix.transposed(), product.cells.data(),
                      matrix.rows);
  for (std::size_t o = 0; inner != 1 && o < outer; ++o)
    multiply<Complex>(matrix, {x.data + o * size * inner, size, inner},
                      product.cells.data() + o * matrix.rows * inner, inner);
  return product;
}

ComplexMatrix leading_vectors(const DenseView<Complex>& x, std::size_t mode, std::size_t count) {
  const auto [outer, size, inner] = AroundMode(x.shape, mode);
  // A row for each fiber, which LAPACK sees as a column. Rows of zeros make up the count.
  ComplexMatrix fibers(std::max(outer * inner, count), size, 0);
  for (std::size_t cell = 0; cell < outer * size * inner; ++cell)
    fibers(cell / (size * inner) * inner + cell % inner, cell / inner % size) = x.data[cell];
  const std::size_t least = std::min(size, fibers.rows());
  ComplexMatrix left(least, size);
  ComplexMatrix right(fibers.rows(), least);
  std::vector<double> values(least);
  lapack_svd(Vectors::reduced, size, fibers.rows(), fibers.data(), values.data(), left.data(),
             right.data());
  ComplexMatrix vectors(size, count);
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t r = 0; r < count; ++r) vectors(i, r) = left(r, i);
  }
  return vectors;
}

double checked_norm(const DenseView<Complex>& x) {
  check_shape(x.shape);
  if (x.shape.size() < 2) refuse("a complex array needs at least two modes");
  const std::span parts(reinterpret_cast<const double*>(x.data),
                        2 * static_cast<std::size_t>(cells_in(x.shape)));
  const double squares = inner_product(parts, parts);
  if (!(squares < 1e200))
    refuse("the array holds NaN, infinity or values past 1e100; a complex array may have no gaps");
  if (squares < 1e-200) refuse("the array is all zeros: there is nothing to fit");
  return std::sqrt(squares);
}

namespace {

// Whether it is CP, and not Tucker. At rank 1 they are the same.
bool is_diagonal(const ComplexModel& model, Shape& shape, Shape& ranks) {
  check_order(model.factors.size());
  for (const ComplexMatrix& factor : model.factors) {
    shape.push_back(static_cast<Index>(factor.rows()));
    ranks.push_back(static_cast<Index>(factor.cols()));
  }
  check_shape(ranks);
  if (cells_in(ranks) == static_cast<double>(model.core.size())) return false;
  if (std::cmp_not_equal(std::ranges::count(ranks, model.core.size()), ranks.size()))
    refuse("the factors do not match the core");
  return true;
}

}  // namespace
}  // namespace detail

using namespace detail;

std::vector<Complex> to_dense(const ComplexModel& model) {
  Shape shape;
  Shape ranks;
  const bool is_cp = is_diagonal(model, shape, ranks);
  require_memory(48 * cells_in(shape), "the dense array");
  const SerialBlas serial_blas;
  if (!is_cp) {
    DenseArray<Complex> cells(DenseView<Complex>{model.core.data(), ranks});
    for (std::size_t mode = 0; mode < shape.size(); ++mode)
      cells = complex_mode_product(cells.view(), mode, model.factors[mode].view());
    return {cells.cells.begin(), cells.cells.end()};
  }
  std::vector<MatrixView<Complex>> others{{model.core.data(), 1, model.core.size()}};
  for (std::size_t mode = 1; mode < shape.size(); ++mode)
    others.push_back(model.factors[mode].view());
  const ComplexMatrix rest = khatri_rao(others, model.core.size());
  std::vector<Complex> cells(shape[0] * rest.rows());
  multiply(model.factors[0].view(), rest.view().transposed(), cells.data(), rest.rows());
  return cells;
}

std::vector<Complex> predict(const ComplexModel& model, MatrixView<std::int64_t> coords) {
  Shape shape;
  Shape ranks;
  const bool is_cp = is_diagonal(model, shape, ranks);
  check_cells(coords, shape);
  std::vector<Complex> values;
  std::vector<Complex> terms;
  for (std::size_t cell = 0; cell < coords.rows; ++cell) {
    terms = model.core;
    for (std::size_t mode = shape.size(); mode-- > 0;) {
      const Complex* const row =
          &model.factors[mode](static_cast<std::size_t>(coords(cell, mode)), 0);
      const std::size_t left = is_cp ? terms.size() : terms.size() / ranks[mode];
      for (std::size_t n = 0; n < left; ++n)
        terms[n] =
            is_cp ? terms[n] * row[n]
                  : std::inner_product(row, row + ranks[mode], &terms[n * ranks[mode]], Complex{});
      terms.resize(left);
    }
    values.push_back(std::accumulate(terms.begin(), terms.end(), Complex{}));
  }
  return values;
}

}  // namespace modeweave
