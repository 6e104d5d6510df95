#include "models/cp/columns.hpp"

#include <cmath>
#include <numeric>

#include "core/blas.hpp"
#include "core/threads.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {

template <class T>
Matrix<double> gram_of(MatrixView<T> factor, int threads) {
  const std::size_t rank = factor.cols;
  const int callers = blas_callers(threads);
  const std::size_t share =
      std::max({kRowGrain, rank, ceil_div(factor.rows, static_cast<std::size_t>(callers))});
  std::vector<Matrix<double>> grams(ceil_div(factor.rows, share), Matrix<double>(rank, rank, 0));
  parallel_chunks(factor.rows, share, callers, [&](auto part, auto begin, auto end) {
    Matrix<T> band_gram(rank, rank);
    for (std::size_t first = begin; first < end; first += kRowGrain) {
      MatrixView<T> band = factor;
      band.data = &factor(first, 0);
      band.rows = std::min(kRowGrain, end - first);
      multiply(band.transposed(), band, band_gram.data(), rank);
      for (std::size_t i = 0; i < rank * rank; ++i) grams[part].data()[i] += band_gram.data()[i];
    }
  });
  for (std::size_t part = 1; part < grams.size(); ++part) {
    for (std::size_t i = 0; i < rank * rank; ++i) grams[0].data()[i] += grams[part].data()[i];
  }
  return std::move(grams[0]);
}

template Matrix<double> gram_of(MatrixView<float>, int);
template Matrix<double> gram_of(MatrixView<double>, int);

std::vector<double> norms_from(const Matrix<double>& gram) {
  std::vector<double> norms;
  for (std::size_t r = 0; r < gram.rows(); ++r) norms.push_back(std::sqrt(gram(r, r)));
  return norms;
}

Columns::Columns(Matrix<double> gram) : norms(norms_from(gram)), cosines(std::move(gram)) {
  std::vector<double> inverses;
  for (const double norm : norms) inverses.push_back(norm > 0 ? 1 / norm : 0);
  scale_sides(cosines, inverses, inverses);
}

Matrix<double> gram_without(const std::vector<Matrix<double>>& grams, std::size_t skipped) {
  const std::size_t rank = grams[skipped == 0 ? 1 : 0].rows();
  Matrix<double> product(rank, rank, 1);
  for (std::size_t mode = 0; mode < grams.size(); ++mode) {
    for (std::size_t i = 0; mode != skipped && i < rank * rank; ++i)
      product.data()[i] *= grams[mode].data()[i];
  }
  return product;
}

void scale_sides(Matrix<double>& matrix, std::span<const double> rows,
                 std::span<const double> cols) {
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (std::size_t j = 0; j < cols.size(); ++j) matrix(i, j) = matrix(i, j) * rows[i] * cols[j];
  }
}

double sum_of(const Matrix<double>& matrix) {
  return std::accumulate(matrix.data(), matrix.data() + matrix.rows() * matrix.cols(), 0.0);
}

}  // namespace modeweave::detail
