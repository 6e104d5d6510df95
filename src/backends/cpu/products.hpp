// The CPU's products. Their arguments have been checked.
#pragma once

#include <span>

#include "modeweave/products.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

// The result keeps the other levels' numbering and stripes. Within a tile, its cells are in no set
// order.
template <class T>
Bitif cpu_ttv(const Bitif& tensor, std::span<const std::span<const T>> vectors,
              std::span<const std::size_t> modes, int threads);

template <class T>
SemiSparseTensor<T> cpu_ttm(const Bitif& tensor, MatrixView<T> matrix, std::size_t mode,
                            int threads);

// A CP model's values at the stored cells, as a column, and each factor's gradient given theirs.
template <class T>
Matrix<T> cpu_cell_values(const Bitif& tensor, const std::vector<MatrixView<T>>& factors,
                          int threads);
template <class T>
std::vector<Matrix<T>> cpu_factor_gradients(const Bitif& tensor,
                                            const std::vector<MatrixView<T>>& factors,
                                            const T* slopes, int threads);

}  // namespace modeweave::detail
