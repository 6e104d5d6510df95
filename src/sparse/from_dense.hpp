#pragma once

#include "sparse/bitif.hpp"

namespace modeweave::detail {

enum class LeftOut { zeros, nans, nothing };

template <class T>
Bitif from_dense(const DenseView<T>& dense, LeftOut left_out, int threads);

}  // namespace modeweave::detail
