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
template <class T>
ValueScale measure_values(const DenseView<T>& array, int threads);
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

}  // namespace modeweave::detail
