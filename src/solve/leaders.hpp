// The best few of one mode's indices, for one query.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/simd.hpp"
#include "modeweave/exclusions.hpp"

namespace modeweave::detail {

class Leaders {
 public:
  // `excluded` ascends.
  Leaders(std::size_t count, std::vector<std::int64_t> excluded)
      : count_(count), excluded_(std::move(excluded)) {}

  // What a value must pass.
  [[nodiscard]] double bar() const { return heap_.size() < count_ ? -HUGE_VAL : -heap_[0].first; }

  // Value i is that of index_of(i).
  template <class T, class IndexOf>
  void consider(const T* values, std::size_t size, const IndexOf& index_of) {
    const bool any = vectorized([=, least = static_cast<T>(bar())] {
      std::uint32_t passed = 0;
      for (std::size_t i = 0; i < size; ++i) passed |= values[i] > least ? 1 : 0;
      return passed != 0;
    });
    for (std::size_t i = 0; any && i < size; ++i) {
      if (values[i] > bar()) offer(values[i], static_cast<std::int64_t>(index_of(i)));
    }
  }

  void write(TopIndices& best, std::size_t query);

 private:
  void offer(double value, std::int64_t index);

  std::size_t count_;
  std::vector<std::int64_t> excluded_;
  std::vector<std::pair<double, std::int64_t>> heap_;  // Of negated values, so the worst is on top.
};

// Room for each query's `count` best of `indices`.
TopIndices empty_answers(std::size_t queries, std::size_t count, std::size_t indices);

}  // namespace modeweave::detail
