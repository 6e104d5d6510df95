#pragma once

#include <span>
#include <vector>

#include "core/memory.hpp"
#include "sparse/records.hpp"

namespace modeweave::detail {

// The hardware cannot follow hundreds of buckets, so this asks for the bucket's next cache line.
template <std::size_t Words>
void append_to_bucket(const Record<Words>& record, Record<Words>* end) {
  *end = record;
  __builtin_prefetch(std::bit_cast<const void*>(std::bit_cast<std::uintptr_t>(end) + kCacheLine),
                     1);
}

// A stable sort by key. `scratch` has room for as many records. Sorted input costs one pass.
template <std::size_t Words>
void radix_sort(std::span<Record<Words>> records, Record<Words>* scratch, int threads);

// The same for records that are already in buckets, with scratch for only a few buckets at a time.
template <std::size_t Words>
void sort_buckets(std::span<Record<Words>> records, const std::vector<std::size_t>& bucket_ends,
                  int threads);

// Turns each part's count of each bucket into the place where those records begin. Returns where
// each bucket ends.
std::vector<std::size_t> counts_to_places(Matrix<std::size_t>& counts);

}  // namespace modeweave::detail
