// Scores a tile of queries and indices at a time, while it is in the cache, and keeps only the
// best.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "core/blas.hpp"
#include "core/converted.hpp"
#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/simd.hpp"
#include "core/threads.hpp"
#include "models/cp/predict.hpp"
#include "modeweave/scoring.hpp"

namespace modeweave {

using namespace detail;

namespace {

constexpr std::size_t kTileQueries = 64;
constexpr std::size_t kTileIndices = 512;

class Leaders {
 public:
  // `excluded` ascends.
  Leaders(std::size_t count, std::span<const std::int64_t> excluded)
      : count_(count), excluded_(excluded) {}

  void consider(const double* values, std::size_t size, std::size_t first) {
    const bool any = vectorized([=, bar = bar()] {
      std::uint64_t passed = 0;
      for (std::size_t i = 0; i < size; ++i) passed += values[i] > bar ? 1 : 0;
      return passed != 0;
    });
    for (std::size_t i = 0; any && i < size; ++i) {
      const auto index = static_cast<std::int64_t>(first + i);
      if (!(values[i] > bar()) || std::ranges::binary_search(excluded_, index)) continue;
      heap_.emplace_back(-values[i], index);
      std::ranges::push_heap(heap_);
      if (heap_.size() <= count_) continue;
      std::ranges::pop_heap(heap_);
      heap_.pop_back();
    }
  }

  void write(std::int64_t* indices, double* values) {
    std::ranges::sort(heap_);
    for (std::size_t i = 0; i < heap_.size(); ++i) {
      values[i] = -heap_[i].first;
      indices[i] = heap_[i].second;
    }
  }

 private:
  [[nodiscard]] double bar() const { return heap_.size() < count_ ? -HUGE_VAL : -heap_[0].first; }

  std::size_t count_;
  std::span<const std::int64_t> excluded_;
  std::vector<std::pair<double, std::int64_t>> heap_;  // Of negated values, so the worst is on top.
};

using GivenIndices = std::array<std::int64_t, kMaxOrder>;

GivenIndices given_indices(CellIndices cells, std::size_t row,
                           const std::vector<std::size_t>& given) {
  GivenIndices key{};
  for (const std::size_t mode : given) key[mode] = cells(row, mode);
  return key;
}

}  // namespace

TopIndices Scorer::top(std::size_t mode, CellIndices queries, std::size_t count,
                       const std::vector<std::size_t>& given, CellIndices excluded,
                       const Resources& resources) const {
  check(queries);
  check_mode(mode, modes_.size());
  for (const std::size_t other : given) check_mode(other, modes_.size());
  if (excluded.rows != 0) check(excluded);
  if (count == 0) refuse("the count must be at least 1");
  std::map<GivenIndices, std::vector<std::int64_t>> known;
  for (std::size_t i = 0; i < queries.rows; ++i) known[given_indices(queries, i, given)];
  for (std::size_t i = 0; i < excluded.rows; ++i) {
    const auto found = known.find(given_indices(excluded, i, given));
    if (found != known.end()) found->second.push_back(excluded(i, mode));
  }
  for (auto& [query, indices] : known) std::ranges::sort(indices);

  MatrixView<double> factor = model_.factors[mode];
  Matrix<double> packed;
  if (factor.col_stride != 1 || std::cmp_less(factor.row_stride, factor.cols))
    factor = (packed = converted<double>(factor)).view();
  count = std::min(count, factor.rows);
  require_memory(32.0 * static_cast<double>(queries.rows) * static_cast<double>(count),
                 "the answers");
  TopIndices best{{queries.rows, count, -1}, {queries.rows, count, 0}};
  const SerialBlas serial_blas;
  parallel_chunks(queries.rows, kTileQueries, blas_callers(resolve_threads(resources.threads)),
                  [&](auto, auto begin, auto end) {
                    Matrix<double> terms(end - begin, factor.cols);
                    std::vector<Leaders> leaders;
                    for (std::size_t i = begin; i < end; ++i) {
                      std::ranges::copy(model_.weights, &terms(i - begin, 0));
                      for (std::size_t m = 0; m < modes_.size(); ++m) {
                        if (m != mode) apply_row(m, queries(i, m), &terms(i - begin, 0));
                      }
                      leaders.emplace_back(count, known.at(given_indices(queries, i, given)));
                    }
                    Matrix<double> tile(terms.rows(), kTileIndices);
                    for (std::size_t first = 0; first < factor.rows; first += kTileIndices) {
                      MatrixView<double> band = factor;
                      band.data = &factor(first, 0);
                      band.rows = std::min(kTileIndices, factor.rows - first);
                      multiply(terms.view(), band.transposed(), tile.data(), kTileIndices);
                      for (std::size_t i = 0; i < terms.rows(); ++i)
                        leaders[i].consider(&tile(i, 0), band.rows, first);
                    }
                    for (std::size_t i = begin; i < end; ++i)
                      leaders[i - begin].write(&best.indices(i, 0), &best.expected(i, 0));
                  });
  // A sum of odds over some mode is no odds, and stands for the ones to expect as it is.
  for (std::size_t i = 0; i < queries.rows; ++i) {
    bool is_sum = false;
    for (std::size_t m = 0; m < modes_.size(); ++m)
      is_sum |= m != mode && queries(i, m) == kEveryIndex;
    if (!is_sum) make_expected<double>(model_.data.loss, {&best.expected(i, 0), count});
  }
  return best;
}

}  // namespace modeweave
