// What a dense MTTKRP needs beside its one matrix product.
#pragma once

#include "backends/cuda/kernels/decode.hpp"
#include "backends/cuda/kernels/update_rows.hpp"

namespace modeweave::detail::cuda {

// The modes from `first` up to `last`.
struct DenseModes {
  DeviceFactors factors;
  Index sizes[kMaxOrder];
  unsigned first, last;

  // Of column r, at a place among all these modes but `skipped`.
  template <class T, class Product = T>
  [[nodiscard]] MODEWEAVE_SHARED Product product(std::size_t place, std::size_t r,
                                                 unsigned skipped = kMaxOrder) const {
    Product term = 1;
    for (unsigned mode = last; mode-- > first;) {
      if (mode == skipped) continue;
      term *= factors.row<T>(mode, place % sizes[mode])[r];
      place /= sizes[mode];
    }
    return term;
  }
};

struct KhatriRao : FlatKernel<KhatriRao> {
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  std::size_t count;
  DenseModes modes;
  void* rows;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t item) const {
    using T = typename N::Real;
    static_cast<T*>(rows)[item] =
        modes.product<T>(item / modes.factors.rank, item % modes.factors.rank);
  }
};

// `partial` has a row for each place among the modes. An item adds some of them to one sum.
struct ContractRows : FlatKernel<ContractRows> {
  static constexpr bool kRealOnly = true;
  static constexpr std::size_t kTerms = 256;

  Scalar scalar;
  std::size_t count;
  DenseModes modes;
  unsigned target;
  std::size_t others, inner;  // The places among the other modes, and among those after it.
  const void* partial;
  void* sums;

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t item) const {
    using T = typename N::Real;
    const std::size_t rank = modes.factors.rank;
    const std::size_t size = modes.sizes[target];
    const std::size_t r = item % rank;
    const std::size_t index = item / rank % size;
    const std::size_t first = item / rank / size * kTerms;
    T sum = 0;
    for (std::size_t place = first; place < others && place < first + kTerms; ++place) {
      const std::size_t row = (place / inner * size + index) * inner + place % inner;
      sum += static_cast<const T*>(partial)[row * rank + r] * modes.product<T>(place, r, target);
    }
    atomic_add(static_cast<T*>(sums) + index * modes.factors.stride + r, sum);
  }
};

// An item takes every count-th cell.
struct SumSquaredErrors : FlatKernel<SumSquaredErrors> {
  static constexpr bool kRealOnly = true;

  Scalar scalar;
  std::size_t count, cells;
  const void* values;
  double scale;
  DenseModes modes;
  const double* weights;
  double* copies;  // There are kTotalCopies.

  template <class N>
  MODEWEAVE_SHARED void run_item(std::size_t item) const {
    using T = typename N::Real;
    double sum = 0;
    for (std::size_t cell = item; cell < cells; cell += count) {
      double error = static_cast<const T*>(values)[cell] * scale;
      for (unsigned r = 0; r < modes.factors.rank; ++r)
        error -= weights[r] * modes.product<T, double>(cell, r);
      sum += error * error;
    }
    atomic_add(copies + item % kTotalCopies, sum);
  }
};

}  // namespace modeweave::detail::cuda
