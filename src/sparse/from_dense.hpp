#pragma once

#include "sparse/bitif.hpp"

namespace modeweave::detail {

// Stores the cells that are not NaN or, without `nan_is_missing`, those that are not zero.
template <class T>
Bitif from_dense(const DenseView<T>& dense, bool nan_is_missing, int threads);

}  // namespace modeweave::detail
