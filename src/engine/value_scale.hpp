#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "core/errors.hpp"
#include "core/threads.hpp"
#include "engine/team.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

// An engine works on the tensor times `scale`, a power of two that keeps squares in range.
struct ValueScale {
  double scale = 1;
  double squared_norm = 0;  // After scaling.
};

ValueScale measure_values(const Bitif& tensor, int threads);
// Of the whole tensor, from each share's own.
ValueScale joint_scale(ValueScale own, Team& team);

// The sum of term(i) over [0, count), added up in an order that does not depend on the threads.
template <class Term>
long double parallel_sum(std::size_t count, std::size_t grain, int threads, const Term& term) {
  std::vector<long double> sums(ceil_div(count, grain));
  parallel_chunks(count, grain, threads, [&](auto chunk, auto begin, auto end) {
    long double sum = 0;
    for (std::size_t i = begin; i < end; ++i) sum += term(i);
    sums[chunk] = sum;
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0L);
}

// read(batch, out) writes up to kBlockRoom values and returns how many. The scale brings the
// largest near 1, but stays within 2^-max_exponent and 2^max_exponent.
template <class Read>
ValueScale measure_values(std::size_t batches, int max_exponent, int threads, const Read& read) {
  constexpr std::size_t kGrain = 64;
  std::vector<double> largest(ceil_div(batches, kGrain) + 1);
  parallel_chunks(batches, kGrain, threads, [&](auto chunk, auto begin, auto end) {
    double values[kBlockRoom];
    double high = 0;
    for (std::size_t batch = begin; batch < end; ++batch) {
      const std::size_t count = read(batch, values);
#pragma omp simd reduction(max : high)
      for (std::size_t i = 0; i < count; ++i) high = std::max(high, std::abs(values[i]));
    }
    largest[chunk] = high;
  });
  int exponent = 0;
  std::frexp(std::ranges::max(largest), &exponent);
  const double scale = std::ldexp(1.0, std::clamp(-exponent, -max_exponent, max_exponent));
  const long double squares = parallel_sum(batches, kGrain, threads, [&](std::size_t batch) {
    double values[kBlockRoom];
    const std::size_t count = read(batch, values);
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::size_t i = 0; i < count; ++i) sum += (values[i] * scale) * (values[i] * scale);
    return sum;
  });
  if (!std::isfinite(squares)) refuse_cell_that_is_not_finite();
  return {scale, static_cast<double>(squares)};
}

}  // namespace modeweave::detail
