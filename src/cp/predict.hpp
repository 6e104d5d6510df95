#pragma once

#include <numeric>
#include <vector>

#include "core/errors.hpp"
#include "core/threads.hpp"
#include "modeweave/cp.hpp"
#include "sparse/entries.hpp"

namespace modeweave::detail {

template <class T, class Stored>
std::vector<T> evaluate(const CpView<T>& model, MatrixView<Stored> coords, int threads) {
  const std::size_t order = model.factors.size();
  if (coords.cols != order)
    refuse("the coordinates have ", coords.cols, " modes, but the model has ", order);
  std::vector<T> values(coords.rows);
  parallel_chunks(coords.rows, kBlockCapacity, threads, [&](auto, auto begin, auto end) {
    Batch batch;
    for (std::size_t mode = 0; mode < order; ++mode) {
      const auto dimension = static_cast<Index>(model.factors[mode].rows);
      read_indices(coords, mode, dimension, begin, end - begin, batch.index[mode]);
    }
    std::vector<double> terms(model.weights.size());
    for (std::size_t i = 0; i < end - begin; ++i) {
      std::ranges::copy(model.weights, terms.begin());
      for (std::size_t mode = 0; mode < order; ++mode) {
        for (std::size_t r = 0; r < terms.size(); ++r)
          terms[r] *= model.factors[mode](batch.index[mode][i], r);
      }
      values[begin + i] = static_cast<T>(std::reduce(terms.begin(), terms.end()));
    }
  });
  return values;
}

}  // namespace modeweave::detail
