#include <cmath>

#include "core/blas.hpp"
#include "core/converted.hpp"
#include "core/random.hpp"
#include "core/simd.hpp"
#include "core/threads.hpp"
#include "dense/factors.hpp"
#include "models/ranker/scores.hpp"

namespace modeweave::detail {
namespace {

constexpr std::size_t kDirections = 128;
constexpr std::size_t kBandColumns = 64;

// The pairs' matrix of ones, or its transpose, times `rows`.
Matrix<float> summed_rows(const LabelPairs& pairs, bool transposes, std::size_t size,
                          MatrixView<float> rows, int threads) {
  Matrix<float> sums(size, rows.cols, 0);
  parallel_chunks(rows.cols, kBandColumns, threads, [&](auto, auto begin, auto end) {
    vectorized([&] {
      for (const auto& [main, target] : pairs) {
        float* const sum = &sums(transposes ? target : main, 0);
        const float* const row = &rows(transposes ? main : target, 0);
#pragma omp simd
        for (std::size_t j = begin; j < end; ++j) sum[j] += row[j];
      }
    });
  });
  return sums;
}

Factor column_products(const Matrix<float>& a) {
  return converted<double>(product_of(a.view().transposed(), a.view()));
}

Matrix<float> with_orthonormal_columns(const Matrix<float>& a) {
  Factor gram = column_products(a);
  double trace = 0;
  for (std::size_t r = 0; r < gram.rows(); ++r) trace += gram(r, r);
  // Directions that float32 cannot tell from rounding fade away.
  for (std::size_t r = 0; r < gram.rows(); ++r) gram(r, r) += 1e-7 * trace;
  return product_of(a.view(), converted<float>(symmetric_power(std::move(gram), -0.5)).view());
}

}  // namespace

LabelPairs distinct_pairs(const TrainingRows& rows, std::size_t columns) {
  LabelPairs pairs;
  for (std::size_t first = 0; first < rows.places.size(); first += columns)
    pairs.emplace_back(rows.places[first], rows.places[first + columns - 1]);
  std::ranges::sort(pairs);
  pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
  return pairs;
}

Matrix<float> neighbour_basis(const LabelPairs& pairs, std::size_t mains, std::size_t targets,
                              std::uint64_t seed, int threads) {
  // As a multiple of the least squared singular value that is kept.
  constexpr double kRidge = 3;
  Matrix<float> basis(targets, std::min({kDirections, mains - 1, targets - 1}));
  for (float& number : std::span(basis.data(), basis.rows() * basis.cols()))
    number = static_cast<float>(uniform(seed++) - 0.5);
  for (int pass = 0; pass < 5; ++pass) {
    const Matrix<float> along =
        with_orthonormal_columns(summed_rows(pairs, false, mains, basis.view(), threads));
    basis = with_orthonormal_columns(summed_rows(pairs, true, targets, along.view(), threads));
  }
  Factor turn = column_products(summed_rows(pairs, false, mains, basis.view(), threads));
  std::vector<double> kept = diagonalize(turn);
  const double ridge = kRidge * std::max(kept[0], 1e-3 * kept.back());
  for (double& square : kept) square = square > 0 ? std::sqrt(square / (square + ridge)) : 0;
  const Factor scaled =
      with_columns_scaled(converted<double>(turn.view().transposed()), kept.data());
  return product_of(basis.view(), converted<float>(scaled.view()).view());
}

Matrix<float> neighbourhoods(const LabelPairs& pairs, std::size_t mains, MatrixView<float> basis) {
  Matrix<float> sums = summed_rows(pairs, false, mains, basis, 1);
  for (std::size_t i = 0; basis.cols != 0 && i < mains; ++i) {
    const std::span row(&sums(i, 0), basis.cols);
    float squares = 1e-12F;
    for (const float number : row) squares += number * number;
    for (float& number : row) number /= std::sqrt(squares);
  }
  return sums;
}

}  // namespace modeweave::detail
