// |M|^2 in a wider type than the factors', for residuals that cancel.
#pragma once

#include <type_traits>

#include "sparse/padded_rows.hpp"

namespace modeweave::detail {

template <class T>
using Wide = std::conditional_t<std::is_same_v<T, float>, double, long double>;
using WideGram = std::vector<long double>;

// Of the rows that `counted` marks, or of all if it is empty.
template <class T>
WideGram wide_gram(Rows<T> rows, std::size_t rank, const std::vector<bool>& counted, int threads) {
  WideGram gram(rank * rank);
  parallel_for(rank, threads, [&](std::size_t column, std::size_t /*worker*/) {
    std::vector<Wide<T>> dots(rank);
    for (std::size_t i = 0; i < rows.count; ++i) {
      if (!counted.empty() && !counted[i]) continue;
      for (std::size_t r = 0; r < rank; ++r) dots[r] += Wide<T>{rows[i][column]} * rows[i][r];
    }
    std::ranges::copy(dots, &gram[column * rank]);
  });
  return gram;
}

inline long double squared_norm_of(std::span<const double> weights,
                                   const std::vector<WideGram>& grams) {
  long double total = 0;
  for (std::size_t i = 0; i < grams[0].size(); ++i) {
    long double term = weights[i / weights.size()];
    term *= weights[i % weights.size()];
    for (const WideGram& gram : grams) term *= gram[i];
    total += term;
  }
  return total;
}

}  // namespace modeweave::detail
