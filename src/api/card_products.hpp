// The calls for arrays that are on a card, as CuPy's and PyTorch's are. Only Python offers them.
#pragma once

#include "backends/cuda/backends.hpp"
#include "modeweave/cp.hpp"
#include "modeweave/tucker.hpp"

namespace modeweave::detail {

template <class T>
CardMatrix mttkrp_on_card(const SparseTensor& x, const std::vector<MatrixView<T>>& factors,
                          std::size_t mode, const Resources& resources);
template <class T>
CardFibers ttm_on_card(const SparseTensor& x, MatrixView<T> matrix, std::size_t mode,
                       const Resources& resources);
template <class T>
SparseTensor ttv_on_card(const SparseTensor& x, const std::vector<std::span<const T>>& vectors,
                         const std::vector<std::size_t>& modes, const Resources& resources);

template <class T>
CpModel<T> cp_on_card(const DenseView<T>& x, std::size_t rank, const CpOptions& options,
                      const Resources& resources);
template <class T>
TuckerModel tucker_on_card(const DenseView<T>& x, const std::vector<std::size_t>& ranks,
                           const TuckerOptions& options, const Resources& resources);

}  // namespace modeweave::detail
