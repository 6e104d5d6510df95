// A CP model's values at a sparse tensor's stored cells, in the order of to_coo, and each factor's
// gradient given theirs. On CUDA, the operands and the results are on the card.
#pragma once

#include <variant>

#include "backends/cuda/backends.hpp"

namespace modeweave::detail {

template <class T>
using HostOrCard = std::variant<Matrix<T>, CardMatrix>;

// The values are a column.
template <class T>
HostOrCard<T> cell_values(const SparseTensor& x, const std::vector<MatrixView<T>>& factors,
                          const Resources& resources);
template <class T>
std::vector<HostOrCard<T>> factor_gradients(const SparseTensor& x,
                                            const std::vector<MatrixView<T>>& factors,
                                            std::span<const T> slopes, const Resources& resources);

}  // namespace modeweave::detail
