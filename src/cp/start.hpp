#pragma once

#include "modeweave/cp.hpp"

namespace modeweave::detail {

// The given or random start of one mode, with each column scaled to a norm near 1.
template <class T>
Matrix<T> starting_factor(std::size_t mode, std::size_t rows, std::size_t rank,
                          const CpOptions& options, int threads);

template <class T>
Matrix<double> gram_of(const Matrix<T>& factor, int threads);

}  // namespace modeweave::detail
