// Hashes that tell one set of cells from another, in whatever order and form they are stored. The
// hashes of separate parts add up to that of the whole.
#pragma once

#include "sparse/bitif.hpp"

namespace modeweave::detail {

std::uint64_t fingerprint(const Bitif& tensor, bool zeros_count, int threads);
// Of the cells that are not zero.
template <class T>
std::uint64_t fingerprint(const DenseView<T>& tensor, int threads);
std::uint64_t fingerprint(MatrixView<double> matrix);

}  // namespace modeweave::detail
