#include "solve/leaders.hpp"

#include <numeric>

#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/random.hpp"
#include "core/shape.hpp"

namespace modeweave {

using namespace detail;

Exclusions::Exclusions(MatrixView<std::int64_t> cells, std::size_t mode,
                       std::vector<std::size_t> given)
    : given_(std::move(given)) {
  if (cells.rows == 0) return;
  check_mode(mode, cells.cols);
  for (const std::size_t other : given_) check_mode(other, cells.cols);
  // A counting sort, by a hash of the given indices.
  starts_.resize(std::bit_ceil(cells.rows / 8 + 1) + 2);
  for (std::size_t i = 0; i < cells.rows; ++i) ++starts_[bucket(cells, i) + 2];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  entries_ = Matrix<Index>(cells.rows, given_.size() + 1);
  for (std::size_t i = 0; i < cells.rows; ++i) {
    Index* entry = &entries_(starts_[bucket(cells, i) + 1]++, 0);
    for (const std::size_t other : given_) *entry++ = static_cast<Index>(cells(i, other));
    *entry = static_cast<Index>(cells(i, mode));
  }
}

std::size_t Exclusions::bucket(MatrixView<std::int64_t> cells, std::size_t row) const {
  std::uint64_t hash = 0;
  for (const std::size_t other : given_) hash = mix(hash + static_cast<Index>(cells(row, other)));
  return hash & (starts_.size() - 3);
}

std::vector<std::int64_t> Exclusions::of(MatrixView<std::int64_t> queries, std::size_t row) const {
  std::vector<std::int64_t> indices;
  if (starts_.empty()) return indices;
  for (const std::size_t other : given_) check_mode(other, queries.cols);
  const std::size_t own = bucket(queries, row);
  for (std::size_t i = starts_[own]; i < starts_[own + 1]; ++i) {
    const auto matches = [&](std::size_t other, Index index) {
      return static_cast<Index>(queries(row, other)) == index;
    };
    if (std::equal(given_.begin(), given_.end(), &entries_(i, 0), matches))
      indices.push_back(entries_(i, given_.size()));
  }
  std::ranges::sort(indices);
  return indices;
}

namespace detail {

void Leaders::offer(double value, std::int64_t index) {
  if (std::ranges::binary_search(excluded_, index)) return;
  heap_.emplace_back(-value, index);
  std::ranges::push_heap(heap_);
  if (heap_.size() <= count_) return;
  std::ranges::pop_heap(heap_);
  heap_.pop_back();
}

void Leaders::write(TopIndices& best, std::size_t query) {
  std::ranges::sort(heap_);
  for (std::size_t i = 0; i < heap_.size(); ++i) {
    best.expected(query, i) = -heap_[i].first;
    best.indices(query, i) = heap_[i].second;
  }
}

TopIndices empty_answers(std::size_t queries, std::size_t count, std::size_t indices) {
  if (count == 0) refuse("the count must be at least 1");
  count = std::min(count, indices);
  require_memory(32.0 * static_cast<double>(queries) * static_cast<double>(count), "the answers");
  return {{queries, count, -1}, {queries, count, 0}};
}

}  // namespace detail
}  // namespace modeweave
