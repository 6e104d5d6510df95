// Scores a tile of queries and indices at a time, while it is in the cache, and keeps only the
// best.
#include "analysis/top.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/blas.hpp"
#include "core/converted.hpp"
#include "core/thin_product.hpp"
#include "core/threads.hpp"
#include "models/cp/predict.hpp"
#include "solve/leaders.hpp"

namespace modeweave {

using namespace detail;

namespace {

constexpr std::size_t kTileQueries = 64;
constexpr std::size_t kTileIndices = 512;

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

}  // namespace

TopIndices detail::top_of(const CpView<double>& model, const RowProduct& apply_row,
                          const Exclusions& excluded, std::size_t mode, CellIndices queries,
                          std::size_t count, int threads) {
  const std::size_t order = model.factors.size();
  check_mode(mode, order);
  MatrixView<double> factor = model.factors[mode];
  Matrix<double> packed;
  if (factor.col_stride != 1 || std::cmp_less(factor.row_stride, factor.cols))
    factor = (packed = converted<double>(factor)).view();
  TopIndices best = empty_answers(queries.rows, count, factor.rows);
  count = best.indices.cols();
  const SerialBlas serial_blas;
  parallel_chunks(
      queries.rows, kTileQueries, blas_callers(threads), [&](auto, auto begin, auto end) {
        Matrix<double> terms(end - begin, factor.cols);
        std::vector<Leaders> leaders;
        for (std::size_t i = begin; i < end; ++i) {
          std::ranges::copy(model.weights, &terms(i - begin, 0));
          for (std::size_t m = 0; m < order; ++m) {
            if (m != mode) apply_row(m, queries(i, m), &terms(i - begin, 0));
          }
          leaders.emplace_back(count, excluded.of(queries, i));
        }
        Matrix<double> tile(terms.rows(), kTileIndices);
        for (std::size_t first = 0; first < factor.rows; first += kTileIndices) {
          MatrixView<double> band = factor;
          band.data = &factor(first, 0);
          band.rows = std::min(kTileIndices, factor.rows - first);
          multiply_rows(terms.view(), band, tile.data(), kTileIndices);
          for (std::size_t i = 0; i < terms.rows(); ++i)
            leaders[i].consider(&tile(i, 0), band.rows, [&](std::size_t n) { return first + n; });
        }
        for (std::size_t i = begin; i < end; ++i) leaders[i - begin].write(best, i);
      });
  // A sum of odds is no number of ones, so such a query takes its modes' cells one by one.
  parallel_for(queries.rows, blas_callers(threads), [&](std::size_t i, std::size_t) {
    ModeOrder left_out;
    for (std::size_t m = 0; model.data.loss == Loss::bernoulli && m < order; ++m) {
      if (m != mode && queries(i, m) == kEveryIndex) left_out.push_back(m);
    }
    if (left_out.empty())
      return make_expected<double>(model.data.loss, {&best.expected(i, 0), count});
    std::vector<double> terms(model.weights.begin(), model.weights.end());
    for (std::size_t m = 0; m < order; ++m) {
      if (m != mode && queries(i, m) != kEveryIndex) apply_row(m, queries(i, m), terms.data());
    }
    const std::vector<double> sums = SumOfChances(model, factor, left_out).of(terms);
    Leaders leaders(count, excluded.of(queries, i));
    leaders.consider(sums.data(), sums.size(), std::identity{});
    leaders.write(best, i);
  });
  return best;
}

TopIndices Scorer::top(const Exclusions& excluded, std::size_t mode, CellIndices queries,
                       std::size_t count, const Resources& resources) const {
  check(queries);
  return top_of(model_, std::bind_front(&Scorer::apply_row, this), excluded, mode, queries, count,
                resolve_threads(resources.threads));
}

TopIndices Scorer::top(std::size_t mode, CellIndices queries, std::size_t count,
                       const std::vector<std::size_t>& given, CellIndices excluded,
                       const Resources& resources) const {
  for (const std::size_t other : given) check_mode(other, modes_.size());
  if (excluded.rows != 0) check(excluded);
  return top(Exclusions(excluded, mode, given), mode, queries, count, resources);
}

}  // namespace modeweave
