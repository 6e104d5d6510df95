#pragma once

#include <utility>
#include <vector>

#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/threads.hpp"
#include "sparse/entries.hpp"
#include "sparse/radix_sort.hpp"

namespace modeweave::detail {

// Calls visit(entry, key, value) on the entries [begin, end). Bits below `lowest` may be left out.
template <std::size_t Words, class Keys, class Visit>
void scan_keys(const EntrySource& source, const Keys& keys, std::uint64_t begin, std::uint64_t end,
               const Visit& visit, KeyField lowest = {}) {
  source.scan(begin, end, [&](std::uint64_t first, Batch& batch) {
    const std::size_t count = batch.count;
    KeyColumns<Words> columns(count);
    keys.pack(batch, columns, lowest);
    const Visit local = visit;  // No store can change a copy.
    for (std::size_t i = 0; i < count; ++i) local(first + i, columns[i], batch.value[i]);
    return true;
  });
}

// The entries in the order of their keys, and then of their input. They go from the source straight
// into their leading digit's bucket, so the sort needs no second copy of them all.
template <std::size_t Words, class Keys>
Buffer<Record<Words>> sort_entries(EntrySource& source, const Keys& keys, bool keep_source,
                                   int threads) {
  require_memory(1.5 * static_cast<double>(source.size) * sizeof(Record<Words>),
                 concat("sorting ", source.size, " nonzeros"));
  const KeyField digit = keys.bucket();
  const std::size_t share =
      std::max(kEntryGrain, ceil_div(source.size, static_cast<std::size_t>(threads)));
  Matrix<std::size_t> next(ceil_div(source.size, share), digit.mask() + 1, 0);
  parallel_chunks(source.size, share, threads, [&](auto part, auto begin, auto end) {
    const auto count = [digit, counts = &next(part, 0)](auto, auto key, double) {
      ++counts[digit.get(key)];
    };
    scan_keys<Words>(source, keys, begin, end, count, digit);
  });
  const std::vector<std::size_t> bucket_ends = counts_to_places(next);

  Buffer<Record<Words>> records(source.size);
  parallel_chunks(source.size, share, threads, [&](auto part, auto begin, auto end) {
    const auto place = [digit, places = &next(part, 0), out = records.data()](auto, auto key,
                                                                              double value) {
      append_to_bucket({key, value}, out + places[digit.get(key)]++);
    };
    for (std::size_t first = begin; first < end; first += kEntryGrain) {
      const std::size_t last = std::min(first + kEntryGrain, end);
      scan_keys<Words>(source, keys, first, last, place);
      if (!keep_source) source.forget(first, last);
    }
  });
  sort_buckets<Words>(records, bucket_ends, threads);
  return records;
}

}  // namespace modeweave::detail
