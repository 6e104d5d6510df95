#pragma once

#include <span>

#include "sparse/records.hpp"

namespace modeweave::detail {

// A stable sort by key. `scratch` has room for as many records. Sorted input costs one pass.
template <std::size_t Words>
void radix_sort(std::span<Record<Words>> records, Record<Words>* scratch, int threads);

}  // namespace modeweave::detail
