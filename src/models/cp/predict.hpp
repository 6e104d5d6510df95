#pragma once

#include <numeric>

#include "modeweave/cp.hpp"
#include "sparse/entries.hpp"
#include "sparse/select.hpp"

namespace modeweave::detail {

template <class T>
Shape shape_of(const CpView<T>& model) {
  Shape shape;
  for (const MatrixView<T>& factor : model.factors)
    shape.push_back(static_cast<Index>(factor.rows));
  return shape;
}

// `cells` has one array of indices a mode.
template <class T>
void evaluate(const CpView<T>& model, const Batch& cells, T* out) {
  std::vector<double> terms(model.weights.size());
  for (std::size_t i = 0; i < cells.count; ++i) {
    std::ranges::copy(model.weights, terms.begin());
    for (std::size_t mode = 0; mode < model.factors.size(); ++mode) {
      for (std::size_t r = 0; r < terms.size(); ++r)
        terms[r] *= model.factors[mode](cells.index[mode][i], r);
    }
    out[i] = static_cast<T>(std::reduce(terms.begin(), terms.end()));
  }
}

// At the stored cells.
inline Bitif residuals_of(const Bitif& tensor, const CpView<double>& model, int threads) {
  return select(tensor, threads, [&](Batch& entries, bool* keep) {
    double expected[kBlockCapacity];
    evaluate(model, entries, expected);
    for (std::size_t i = 0; i < entries.count; ++i) entries.value[i] -= expected[i];
    std::fill_n(keep, entries.count, true);
  });
}

}  // namespace modeweave::detail
