// Ranges are split by their leading digit until they fit the cache, then finished digit by digit
// from the low end. Only bits that vary within a range are looked at.
#include "sparse/radix_sort.hpp"

#include <bit>
#include <numeric>
#include <utility>
#include <vector>

#include "core/simd.hpp"
#include "core/threads.hpp"

namespace modeweave::detail {
namespace {

constexpr std::size_t kInsertionLimit = 24;
constexpr std::size_t kCacheBytes = std::size_t{512} << 10;
constexpr unsigned kMaxDigitBits = 11;
constexpr std::size_t kMaxLowPasses = 5;

// Records at `data`, which must end up sorted at `spare` if `move` is set, and else in place.
template <std::size_t Words>
struct Range {
  Record<Words>* data;
  Record<Words>* spare;
  std::size_t size;
  bool move;

  // The part that a scatter put at [begin, end) of `spare`.
  [[nodiscard]] Range scattered(std::size_t begin, std::size_t end) const {
    return {spare + begin, data + begin, end - begin, !move};
  }
  void settle() const {
    if (move) std::copy_n(data, size, spare);
  }
};

template <std::size_t Words>
struct Survey {
  Key<Words> varying{};
  // Bit k is set if the keys are out of order when cut to their lowest k bits.
  std::uint64_t borrows = 0;
  bool sorted = true;

  void add(const Record<Words>* records, std::size_t begin, std::size_t end) {
    vectorized([=, this] {
      Key<Words> bits = varying;
      std::uint64_t borrowed = borrows;
      std::uint64_t descents = 0;
      for (std::size_t i = std::max<std::size_t>(begin, 1); i < end; ++i) {
        for (std::size_t w = 0; w < Words; ++w)
          bits[w] |= records[i].key[w] ^ records[i - 1].key[w];
        const std::uint64_t low = records[i].key[0];
        borrowed |= (low - records[i - 1].key[0]) ^ low ^ records[i - 1].key[0];
        descents += key_less(records[i].key, records[i - 1].key) ? 1 : 0;
      }
      varying = bits;
      borrows = borrowed;
      sorted &= descents == 0;
    });
  }

  [[nodiscard]] KeyField leading_digit(unsigned bits) const {
    std::size_t word = Words - 1;
    while (varying[word] == 0) --word;
    const auto top = static_cast<unsigned>(std::bit_width(varying[word]));
    bits = std::min(bits, top);
    return {word, top - bits, bits};
  }

  // Covers the varying bits from the low end, but for those that are in order already, as when the
  // input is sorted by the last level. Returns more than kMaxLowPasses if they do not fit.
  std::size_t low_digits(unsigned bits, KeyField* digits) const {
    Key<Words> unsorted = varying;
    unsorted[0] &= -std::bit_floor(~borrows);
    std::size_t count = 0;
    for (std::size_t word = 0; word < Words; ++word) {
      for (std::uint64_t left = unsorted[word]; left != 0; ++count) {
        if (count == kMaxLowPasses) return count + 1;
        const auto shift = static_cast<unsigned>(std::countr_zero(left));
        const std::uint64_t window = left >> shift & ((std::uint64_t{1} << bits) - 1);
        digits[count] = {word, shift, static_cast<unsigned>(std::bit_width(window))};
        left ^= window << shift;
      }
    }
    return count;
  }
};

template <std::size_t Words, class Count>
void tally(const Record<Words>* records, std::size_t size, KeyField digit, Count* counts) {
  std::fill_n(counts, digit.mask() + 1, 0);
  for (std::size_t i = 0; i < size; ++i) ++counts[digit.get(records[i].key)];
}

template <std::size_t Words, class Count>
void scatter(const Record<Words>* from, std::size_t size, KeyField digit, Count* next,
             Record<Words>* to) {
  for (std::size_t i = 0; i < size; ++i) {
    const Record<Words> record = from[i];
    append_to_bucket(record, to + next[digit.get(record.key)]++);
  }
}

// Leaves each bucket's end in `ends`.
template <std::size_t Words, class Count>
void distribute(const Range<Words>& range, KeyField digit, Count* ends) {
  tally(range.data, range.size, digit, ends);
  std::exclusive_scan(ends, ends + digit.mask() + 1, ends, Count{0});
  scatter(range.data, range.size, digit, ends, range.spare);
}

template <std::size_t Words>
void insertion_sort(const Range<Words>& range) {
  Record<Words>* out = range.move ? range.spare : range.data;
  for (std::size_t i = 0; i < range.size; ++i) {
    const Record<Words> record = range.data[i];
    std::size_t place = i;
    for (; place > 0 && key_less(record.key, out[place - 1].key); --place) {
      out[place] = out[place - 1];
    }
    out[place] = record;
  }
}

template <std::size_t Words>
void sort_by_low_digits(Range<Words> range, std::span<const KeyField> digits) {
  std::uint32_t tallies[2][std::size_t{1} << kMaxDigitBits];
  tally(range.data, range.size, digits[0], tallies[0]);
  for (std::size_t pass = 0; pass < digits.size(); ++pass) {
    const KeyField digit = digits[pass];
    std::uint32_t* const next = tallies[pass % 2];
    std::exclusive_scan(next, next + digit.mask() + 1, next, 0U);
    if (pass + 1 == digits.size()) {
      scatter(range.data, range.size, digit, next, range.spare);
    } else {
      // The following digit is counted while the stores drain.
      const KeyField following = digits[pass + 1];
      std::uint32_t* const counts = tallies[1 - pass % 2];
      std::fill_n(counts, following.mask() + 1, 0);
      for (const Record<Words> record : std::span(range.data, range.size)) {
        range.spare[next[digit.get(record.key)]++] = record;
        ++counts[following.get(record.key)];
      }
    }
    range = range.scattered(0, range.size);
  }
  range.settle();
}

template <std::size_t Words>
void sort_serially(const Range<Words>& range) {
  if (range.size <= kInsertionLimit) return insertion_sort(range);
  Survey<Words> survey;
  survey.add(range.data, 0, range.size);
  if (survey.sorted) return range.settle();
  const unsigned bits = std::min(kMaxDigitBits, bits_for(range.size));
  const bool cached = range.size * sizeof(Record<Words>) <= kCacheBytes;
  if (cached) {
    KeyField digits[kMaxLowPasses];
    const std::size_t passes = survey.low_digits(bits, digits);
    if (passes <= kMaxLowPasses) return sort_by_low_digits(range, {digits, passes});
  }
  const KeyField digit = survey.leading_digit(cached ? bits : 8);
  std::vector<std::size_t> ends(digit.mask() + 1);
  distribute(range, digit, ends.data());
  std::size_t begin = 0;
  for (const std::size_t end : ends) {
    sort_serially(range.scattered(std::exchange(begin, end), end));
  }
}

// Splits with all threads until each piece is small enough for one of them.
template <std::size_t Words>
void split_in_parallel(const Range<Words>& range, std::size_t piece_limit, int threads,
                       std::vector<Range<Words>>& pieces) {
  if (range.size <= piece_limit) {
    if (range.size != 0) pieces.push_back(range);
    return;
  }
  const std::size_t grain = ceil_div(range.size, static_cast<std::size_t>(threads));
  std::vector<Survey<Words>> parts(ceil_div(range.size, grain));
  parallel_chunks(range.size, grain, threads, [&](auto part, auto begin, auto end) {
    parts[part].add(range.data, begin, end);
  });
  Survey<Words> survey;
  for (const Survey<Words>& part : parts) {
    for (std::size_t w = 0; w < Words; ++w) survey.varying[w] |= part.varying[w];
    survey.sorted &= part.sorted;
  }
  if (survey.sorted) return range.settle();

  const KeyField digit = survey.leading_digit(8);
  Matrix<std::size_t> next(parts.size(), digit.mask() + 1);
  parallel_chunks(range.size, grain, threads, [&](auto part, auto begin, auto end) {
    tally(range.data + begin, end - begin, digit, &next(part, 0));
  });
  const std::vector<std::size_t> ends = counts_to_places(next);
  parallel_chunks(range.size, grain, threads, [&](auto part, auto begin, auto end) {
    scatter(range.data + begin, end - begin, digit, &next(part, 0), range.spare);
  });
  std::size_t begin = 0;
  for (const std::size_t end : ends) {
    split_in_parallel(range.scattered(std::exchange(begin, end), end), piece_limit, threads,
                      pieces);
  }
}

}  // namespace

template <std::size_t Words>
void radix_sort(std::span<Record<Words>> records, Record<Words>* scratch, int threads) {
  const Range<Words> whole{records.data(), scratch, records.size(), false};
  if (threads == 1) return sort_serially(whole);
  const std::size_t piece_limit =
      std::max(kCacheBytes / sizeof(Record<Words>),
               records.size() / (4 * static_cast<std::size_t>(threads)));
  std::vector<Range<Words>> pieces;
  split_in_parallel(whole, piece_limit, threads, pieces);
  std::ranges::sort(pieces, std::greater{}, &Range<Words>::size);
  parallel_for(pieces.size(), threads, [&](auto piece, auto) { sort_serially(pieces[piece]); });
}

template <std::size_t Words>
void sort_buckets(std::span<Record<Words>> records, const std::vector<std::size_t>& bucket_ends,
                  int threads) {
  std::vector<Buffer<Record<Words>>> scratch(static_cast<std::size_t>(threads));
  const auto sort_bucket = [&](std::span<Record<Words>> bucket, std::size_t worker, int team) {
    if (scratch[worker].size() < bucket.size())
      scratch[worker] = Buffer<Record<Words>>(bucket.size());
    radix_sort(bucket, scratch[worker].data(), team);
  };
  std::vector<std::span<Record<Words>>> buckets;
  std::size_t begin = 0;
  for (const std::size_t end : bucket_ends) {
    if (end - begin > 1) buckets.push_back(records.subspan(begin, end - begin));
    begin = end;
  }
  std::ranges::sort(buckets, std::greater{}, [](auto bucket) { return bucket.size(); });
  std::size_t done = 0;
  for (; done < buckets.size() && buckets[done].size() > records.size() / (2 * scratch.size());
       ++done) {
    sort_bucket(buckets[done], 0, threads);
  }
  parallel_for(buckets.size() - done, threads,
               [&](auto b, auto worker) { sort_bucket(buckets[done + b], worker, 1); });
}

std::vector<std::size_t> counts_to_places(Matrix<std::size_t>& counts) {
  std::vector<std::size_t> ends(counts.cols());
  std::size_t total = 0;
  for (std::size_t bucket = 0; bucket < counts.cols(); ++bucket) {
    for (std::size_t part = 0; part < counts.rows(); ++part)
      total += std::exchange(counts(part, bucket), total);
    ends[bucket] = total;
  }
  return ends;
}

#define MODEWEAVE_INSTANTIATE(Words)                                           \
  template void radix_sort(std::span<Record<(Words)>>, Record<(Words)>*, int); \
  template void sort_buckets(std::span<Record<(Words)>>, const std::vector<std::size_t>&, int);
MODEWEAVE_INSTANTIATE(1)
MODEWEAVE_INSTANTIATE(2)
MODEWEAVE_INSTANTIATE(kMaxKeyWords)
#undef MODEWEAVE_INSTANTIATE

}  // namespace modeweave::detail
