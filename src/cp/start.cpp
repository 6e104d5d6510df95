#include "cp/start.hpp"

#include <cmath>

#include "core/blas.hpp"
#include "core/threads.hpp"

namespace modeweave::detail {
namespace {

constexpr std::size_t kGrain = 1024;

// One step of SplitMix64.
std::uint64_t mix(std::uint64_t state) {
  state += 0x9E3779B97F4A7C15U;
  state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9U;
  state = (state ^ state >> 27) * 0x94D049BB133111EBU;
  return state ^ state >> 31;
}

// Column by column, the largest magnitude and the norm relative to it, so that neither overflows.
struct ColumnSizes {
  std::vector<double> largest;
  std::vector<double> relative_norm;

  explicit ColumnSizes(MatrixView<double> matrix)
      : largest(matrix.cols), relative_norm(matrix.cols) {
    for (std::size_t row = 0; row < matrix.rows; ++row) {
      for (std::size_t r = 0; r < matrix.cols; ++r)
        largest[r] = std::max(largest[r], std::abs(matrix(row, r)));
    }
    for (std::size_t row = 0; row < matrix.rows; ++row) {
      for (std::size_t r = 0; r < matrix.cols; ++r) {
        if (largest[r] > 0) relative_norm[r] += std::pow(matrix(row, r) / largest[r], 2);
      }
    }
    for (double& norm : relative_norm) norm = std::sqrt(norm);
  }
};

}  // namespace

template <class T>
Matrix<T> starting_factor(std::size_t mode, std::size_t rows, std::size_t rank,
                          const CpOptions& options, int threads) {
  const MatrixView<double> given =
      options.init.empty() ? MatrixView<double>{nullptr, 0, rank} : options.init[mode];
  const ColumnSizes sizes(given);
  const std::uint64_t stream = mix(mix(options.seed) + mode);
  const double random_scale = 0x1p-53 * std::sqrt(3.0 / static_cast<double>(rows));
  Matrix<T> factor(rows, rank);
  parallel_chunks(rows, kGrain, threads, [&](auto, auto begin, auto end) {
    for (std::size_t row = begin; row < end; ++row) {
      const std::uint64_t row_stream = mix(stream + row);
      for (std::size_t r = 0; r < rank; ++r) {
        // ALS could never revive a zero column, so that starts random too.
        factor(row, r) = static_cast<T>(
            sizes.largest[r] > 0 ? given(row, r) / sizes.largest[r] / sizes.relative_norm[r]
                                 : static_cast<double>(mix(row_stream + r) >> 11) * random_scale);
      }
    }
  });
  return factor;
}

template <class T>
Matrix<double> gram_of(const Matrix<T>& factor, int threads) {
  const std::size_t rank = factor.cols();
  const int callers = blas_callers(threads);
  const std::size_t share =
      std::max({kGrain, rank, ceil_div(factor.rows(), static_cast<std::size_t>(callers))});
  std::vector<Matrix<double>> grams(ceil_div(factor.rows(), share), Matrix<double>(rank, rank, 0));
  parallel_chunks(factor.rows(), share, callers, [&](auto part, auto begin, auto end) {
    Matrix<T> band_gram(rank, rank);
    for (std::size_t first = begin; first < end; first += kGrain) {
      const MatrixView<T> band{&factor(first, 0), std::min(kGrain, end - first), rank};
      multiply(band.transposed(), band, band_gram.data(), rank);
      for (std::size_t i = 0; i < rank * rank; ++i) grams[part].data()[i] += band_gram.data()[i];
    }
  });
  for (std::size_t part = 1; part < grams.size(); ++part) {
    for (std::size_t i = 0; i < rank * rank; ++i) grams[0].data()[i] += grams[part].data()[i];
  }
  return std::move(grams[0]);
}

template Matrix<float> starting_factor(std::size_t, std::size_t, std::size_t, const CpOptions&,
                                       int);
template Matrix<double> starting_factor(std::size_t, std::size_t, std::size_t, const CpOptions&,
                                        int);
template Matrix<double> gram_of(const Matrix<float>&, int);
template Matrix<double> gram_of(const Matrix<double>&, int);

}  // namespace modeweave::detail
