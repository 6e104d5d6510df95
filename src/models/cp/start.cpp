#include "models/cp/start.hpp"

#include <cmath>

#include "core/random.hpp"
#include "core/simd.hpp"
#include "core/threads.hpp"
#include "models/cp/arguments.hpp"
#include "solve/heuristics.hpp"
#include "solve/label_scales.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {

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

template <class T>
Matrix<T> starting_factor(std::size_t mode, std::size_t rows, const Fit& fit) {
  const CpOptions& options = fit.options;
  const std::size_t rank = fit.rank;
  const bool keeps_signs = !is_nonnegative(options, mode);
  const MatrixView<double> given =
      fit.is_given(mode) ? options.init[mode] : MatrixView<double>{nullptr, 0, rank};
  const ColumnSizes sizes(given);
  const std::uint64_t stream = mix(mix(fit.seed()) + mode);
  // Positive starts, on data of both signs or with a large mean, tend to stall at one saddle.
  const bool may_sign = keeps_signs && is_on("signed_starts");
  std::vector<double> offsets;
  for (std::size_t r = 0; r < rank; ++r)
    offsets.push_back(may_sign && (fit.is_wide ? r : fit.start) % 2 == 1 ? 0.5 : 0);
  const double random_scale = fit.is_frozen(mode) ? 0 : std::sqrt(3.0 / static_cast<double>(rows));
  Matrix<T> factor(rows, rank);
  parallel_chunks(rows, kRowGrain, fit.threads, [&](auto, auto begin, auto end) {
    for (std::size_t row = begin; row < end; ++row) {
      const std::uint64_t row_stream = mix(stream + row);
      if (given.rows == 0) {
        vectorized([=, out = &factor(row, 0), below = offsets.data()] {
          for (std::size_t r = 0; r < rank; ++r)
            out[r] = static_cast<T>((uniform(row_stream + r) - below[r]) * random_scale);
        });
        continue;
      }
      for (std::size_t r = 0; r < rank; ++r) {
        // ALS could never revive a zero column, so that starts random too.
        const double number = sizes.largest[r] > 0
                                  ? given(row, r) / sizes.largest[r] / sizes.relative_norm[r]
                                  : (uniform(row_stream + r) - offsets[r]) * random_scale;
        factor(row, r) = static_cast<T>(keeps_signs ? number : std::abs(number));
      }
    }
  });
  return factor;
}

template Matrix<float> starting_factor(std::size_t, std::size_t, const Fit&);
template Matrix<double> starting_factor(std::size_t, std::size_t, const Fit&);

std::vector<Matrix<double>> signed_start(const Shape& shape, std::size_t rank, std::uint64_t seed) {
  std::vector<Matrix<double>> factors;
  for (const Index rows : shape) {
    seed = mix(seed);
    double* const numbers = factors.emplace_back(rows, rank).data();
    for (std::size_t i = 0; i < rows * rank; ++i) numbers[i] = uniform(seed + i) - 0.5;
  }
  return factors;
}

std::vector<double> starting_weights(const Fit& fit) {
  const bool is_given = !fit.options.init.empty() && fit.start == 0;
  std::vector<double> weights(fit.rank, is_given ? 1 : 0);
  for (const MatrixView<double>& factor : fit.options.init) {
    const ColumnSizes sizes(factor);
    for (std::size_t r = 0; r < fit.rank; ++r)
      weights[r] *= sizes.largest[r] * sizes.relative_norm[r];
  }
  if (!std::isfinite(std::reduce(weights.begin(), weights.end()))) std::ranges::fill(weights, 0);
  return weights;
}

std::vector<double> relative_starting_weights(const Fit& fit) {
  std::vector<double> weights = starting_weights(fit);
  const double largest = std::ranges::max(weights);
  for (double& weight : weights) weight = largest > 0 ? std::max(weight / largest, 1e-6) : 1;
  return weights;
}

LargeMean large_mean(const Fit& fit, const Bitif& cells, double scale) {
  const CpOptions& options = fit.options;
  if (options.tol == 0 || !options.init.empty() || fit.rank == 1 || !is_on("isolate_mean"))
    return LargeMean{};
  const auto [mean, deviation] = mean_and_deviation(cells, scale, fit.team);
  return is_large_mean(mean, deviation) ? LargeMean{mean, deviation} : LargeMean{};
}

}  // namespace modeweave::detail
