#pragma once

#include <algorithm>
#include <numeric>

#include "core/host_device.hpp"
#include "core/memory.hpp"
#include "core/simd.hpp"
#include "modeweave/cp_model.hpp"
#include "objective/losses.hpp"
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
  const std::size_t rank = model.weights.size();
  const bool by_rows = std::ranges::all_of(model.factors, [](auto f) { return f.col_stride == 1; });
  vectorized([&, rank, lined = by_rows ? rank / kCacheLineDoubles * kCacheLineDoubles : 0] {
    for (std::size_t i = 0; i < cells.count; ++i) {
      double sums[kCacheLineDoubles] = {};
      for (std::size_t first = 0; first < lined; first += kCacheLineDoubles) {
        double terms[kCacheLineDoubles];
        for (std::size_t j = 0; j < kCacheLineDoubles; ++j) terms[j] = model.weights[first + j];
        for (std::size_t mode = 0; mode < model.factors.size(); ++mode) {
          const T* const row = &model.factors[mode](cells.index[mode][i], first);
          MODEWEAVE_VECTOR_LOOP
          for (std::size_t j = 0; j < kCacheLineDoubles; ++j) terms[j] *= row[j];
        }
        for (std::size_t j = 0; j < kCacheLineDoubles; ++j) sums[j] += terms[j];
      }
      for (std::size_t r = lined; r < rank; ++r) {
        double term = model.weights[r];
        for (std::size_t mode = 0; mode < model.factors.size(); ++mode)
          term *= model.factors[mode](cells.index[mode][i], r);
        sums[r % kCacheLineDoubles] += term;
      }
      out[i] = static_cast<T>(std::reduce(sums, sums + kCacheLineDoubles));
    }
  });
}

// Turns the factors' values into the means of the data.
template <class T>
void make_expected(Loss loss, std::span<T> values) {
  with_loss_rule(loss, [&](auto rule) {
    for (T& value : values) value = static_cast<T>(rule.expected(value, 1));
  });
}

template <class T>
void evaluate_expected(const CpView<T>& model, const Batch& cells, T* out) {
  evaluate(model, cells, out);
  make_expected<T>(model.data.loss, {out, cells.count});
}

// The expected value of every cell, with the last mode fastest.
template <class T>
std::vector<T> dense_values(const CpView<T>& model, int threads);

// At the stored cells.
inline Bitif residuals_of(const Bitif& tensor, const CpView<double>& model, int threads) {
  return select(tensor, threads, [&](Batch& entries, bool* keep) {
    double expected[kBlockCapacity];
    evaluate_expected(model, entries, expected);
    for (std::size_t i = 0; i < entries.count; ++i) entries.value[i] -= expected[i];
    std::fill_n(keep, entries.count, true);
  });
}

}  // namespace modeweave::detail
