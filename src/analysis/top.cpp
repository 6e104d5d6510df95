// Scores a tile of queries and indices at a time, while it is in the cache, and keeps only the
// best.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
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

// Adds up the probabilities of a Bernoulli model's cells, over the modes that a query leaves out.
class SumOfChances {
 public:
  SumOfChances(const CpView<double>& model, MatrixView<double> factor, ModeOrder left_out)
      : model_(model),
        factor_(factor),
        left_out_(std::move(left_out)),
        largest_(factor.cols),
        small_(factor.cols),
        sums_(factor.rows) {
    for (std::size_t i = 0; i < factor.rows; ++i) {
      for (std::size_t r = 0; r < factor.cols; ++r)
        largest_[r] = std::max(largest_[r], factor(i, r));
    }
  }

  // `terms` has the weights times the rows of the given modes.
  std::vector<double> of(const std::vector<double>& terms) && {
    gather(terms, 0);
    add_waiting();
    for (std::size_t i = 0; i < sums_.size(); ++i)
      sums_[i] += std::inner_product(small_.begin(), small_.end(), &factor_(i, 0), 0.0);
    return std::move(sums_);
  }

 private:
  void gather(const std::vector<double>& terms, std::size_t depth) {
    // Odds below this are as good as probabilities, so their terms can be added up first.
    constexpr double kSmallOdds = 1e-4;
    if (depth < left_out_.size()) {
      const MatrixView<double> rows = model_.factors[left_out_[depth]];
      std::vector<double> next(terms.size());
      for (std::size_t i = 0; i < rows.rows; ++i) {
        for (std::size_t r = 0; r < next.size(); ++r) next[r] = terms[r] * rows(i, r);
        gather(next, depth + 1);
      }
    } else if (std::inner_product(terms.begin(), terms.end(), largest_.begin(), 0.0) < kSmallOdds) {
      std::ranges::transform(small_, terms, small_.begin(), std::plus{});
    } else {
      waiting_.insert(waiting_.end(), terms.begin(), terms.end());
      if (waiting_.size() == kTileQueries * terms.size()) add_waiting();
    }
  }

  void add_waiting() {
    if (waiting_.empty()) return;
    Matrix<double> odds(waiting_.size() / factor_.cols, factor_.rows);
    multiply(MatrixView<double>{waiting_.data(), odds.rows(), factor_.cols}, factor_.transposed(),
             odds.data(), odds.cols());
    for (std::size_t k = 0; k < odds.rows(); ++k) {
      for (std::size_t i = 0; i < odds.cols(); ++i) sums_[i] += odds(k, i) / (1 + odds(k, i));
    }
    waiting_.clear();
  }

  const CpView<double>& model_;
  MatrixView<double> factor_;
  ModeOrder left_out_;
  std::vector<double> largest_;  // In each of the factor's columns.
  std::vector<double> small_;
  std::vector<double> waiting_;
  std::vector<double> sums_;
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
  // A sum of odds is no number of ones, so such a query takes its modes' cells one by one.
  const auto summed_modes = [&](std::size_t query) {
    ModeOrder modes;
    for (std::size_t m = 0; model_.data.loss == Loss::bernoulli && m < modes_.size(); ++m) {
      if (m != mode && queries(query, m) == kEveryIndex) modes.push_back(m);
    }
    return modes;
  };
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
  parallel_for(queries.rows, blas_callers(resolve_threads(resources.threads)),
               [&](std::size_t i, std::size_t) {
                 const ModeOrder left_out = summed_modes(i);
                 if (left_out.empty())
                   return make_expected<double>(model_.data.loss, {&best.expected(i, 0), count});
                 std::vector<double> terms(model_.weights.begin(), model_.weights.end());
                 for (std::size_t m = 0; m < modes_.size(); ++m) {
                   if (m != mode && queries(i, m) != kEveryIndex)
                     apply_row(m, queries(i, m), terms.data());
                 }
                 const std::vector<double> sums = SumOfChances(model_, factor, left_out).of(terms);
                 Leaders leaders(count, known.at(given_indices(queries, i, given)));
                 leaders.consider(sums.data(), sums.size(), 0);
                 leaders.write(&best.indices(i, 0), &best.expected(i, 0));
               });
  return best;
}

}  // namespace modeweave
