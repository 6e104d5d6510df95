// Nonzeros as sort keys. Most tensors need one 64-bit word, and none more than five.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <type_traits>

#include "core/simd.hpp"
#include "sparse/block.hpp"

namespace modeweave::detail {

inline constexpr std::size_t kMaxKeyWords = 5;

// Word 0 is the least significant.
template <std::size_t Words>
using Key = std::array<std::uint64_t, Words>;

template <std::size_t Words>
struct Record {
  Key<Words> key;
  double value;
};

template <std::size_t Words>
bool key_less(const Key<Words>& a, const Key<Words>& b) {
  for (std::size_t word = Words - 1; word > 0; --word) {
    if (a[word] != b[word]) return a[word] < b[word];
  }
  return a[0] < b[0];
}

template <std::size_t Words>
bool key_equal(const Key<Words>& a, const Key<Words>& b) {
  std::uint64_t difference = 0;
  for (std::size_t word = 0; word < Words; ++word) difference |= a[word] ^ b[word];
  return difference == 0;
}

// Calls body.operator()<Words>() with the smallest compiled key size that holds `words`.
template <class Body>
auto with_key_words(std::size_t words, const Body& body) {
  if (words <= 1) return body.template operator()<1>();
  if (words == 2) return body.template operator()<2>();
  return body.template operator()<kMaxKeyWords>();
}

// Up to 32 bits of a key, within one word.
struct KeyField {
  std::size_t word = 0;
  unsigned shift = 0;
  unsigned bits = 0;

  [[nodiscard]] std::uint64_t mask() const { return (std::uint64_t{1} << bits) - 1; }

  template <std::size_t Words>
  [[nodiscard]] Index get(const Key<Words>& key) const {
    return static_cast<Index>(key[Words == 1 ? 0 : word] >> shift & mask());
  }

  template <std::size_t Words>
  void get(std::span<const Record<Words>> records, Index origin, Index* out) const {
    vectorized([=, field = *this] {
      for (std::size_t i = 0; i < records.size(); ++i) out[i] = field.get(records[i].key) + origin;
    });
  }
};

// Hands out fields from the least significant up.
class KeyLayout {
 public:
  KeyField add(unsigned bits) {
    if (bits == 0) return {};
    if (used_ + bits > 64) {
      ++word_;
      used_ = 0;
    }
    used_ += bits;
    return {word_, used_ - bits, bits};
  }
  // The highest bits handed out so far, up to `most` of them.
  [[nodiscard]] KeyField top(unsigned most) const {
    const unsigned bits = std::min(most, used_);
    return {word_, used_ - bits, bits};
  }
  [[nodiscard]] std::size_t words() const { return word_ + 1; }
  [[nodiscard]] std::size_t bits() const { return 64 * word_ + used_; }

 private:
  std::size_t word_ = 0;
  unsigned used_ = 0;
};

// One batch's keys, word by word, so that filling a field is a vector loop.
template <std::size_t Words>
class KeyColumns {
 public:
  explicit KeyColumns(std::size_t count) : count_(count) {
    for (auto& column : words_) std::fill_n(column, count, 0);
  }

  void set(KeyField field, const Index* index, Index origin = 0) {
    vectorized([=, column = words_[field.word], count = count_] {
      for (std::size_t i = 0; i < count; ++i)
        column[i] |= std::uint64_t{index[i] - origin} << field.shift;
    });
  }

  [[nodiscard]] Key<Words> operator[](std::size_t i) const {
    Key<Words> key;
    for (std::size_t word = 0; word < Words; ++word) key[word] = words_[word][i];
    return key;
  }

 private:
  alignas(64) std::uint64_t words_[Words][kBlockCapacity];
  std::size_t count_;
};

// Sums the values of equal neighbours, in order and in place. Returns how many records remain.
template <std::size_t Words>
std::size_t sum_equal_keys(std::span<Record<Words>> records) {
  const auto equal = [](const auto& a, const auto& b) { return key_equal(a.key, b.key); };
  const std::size_t repeats = vectorized([=] {
    std::size_t count = 0;
    for (std::size_t i = 1; i < records.size(); ++i)
      count += equal(records[i - 1], records[i]) ? 1 : 0;
    return count;
  });
  if (repeats == 0) return records.size();
  auto kept = records.begin();
  for (auto next = kept + 1; next != records.end(); ++next) {
    if (equal(*kept, *next)) {
      kept->value += next->value;
    } else {
      *++kept = *next;
    }
  }
  return static_cast<std::size_t>(kept - records.begin()) + 1;
}

}  // namespace modeweave::detail
