// An array projected on a leading subspace of each mode: a sequentially truncated HOSVD
// (Vannieuwenhoven, Vandebril and Meerbergen), with bases from subspace iteration. A model of low
// rank lies almost within those subspaces, so it can be fitted to the small core.
#pragma once

#include "dense/array.hpp"

namespace modeweave::detail {

struct Compression {
  Shape shape;              // The array's.
  DenseArray<double> core;  // Of the array times a scale.
  // Orthonormal rows, as many as the core has in that mode. It is empty for a mode that is whole.
  std::vector<Matrix<double>> bases;

  // A factor of the core as one of the array, and the reverse.
  [[nodiscard]] Matrix<double> expanded(std::size_t mode, MatrixView<double> factor) const;
  [[nodiscard]] Matrix<double> projected(std::size_t mode, MatrixView<double> factor) const;
  // What it keeps of the array, times the scale.
  [[nodiscard]] DenseArray<double> decompressed(int threads) const;
  // A smaller one, of the same array.
  [[nodiscard]] Compression within(const Shape& sizes, std::uint64_t seed) const;
};

// The core for a model of these ranks. It has spare directions, which let weak components turn.
Shape core_shape(const Shape& shape, const std::vector<std::size_t>& ranks);
bool compression_pays(const Shape& shape, const Shape& core);
// The one that shrinks most comes first.
ModeOrder modes_to_compress(const Shape& shape, const Shape& core);

template <class T>
Compression compress(const DenseView<T>& x, double scale, const Shape& sizes, std::uint64_t seed,
                     int threads);

// `count` orthonormal rows, the first of which span these.
Matrix<double> orthonormal_rows(Matrix<double> rows, std::size_t count);

}  // namespace modeweave::detail
