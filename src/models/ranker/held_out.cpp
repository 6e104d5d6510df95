#include "models/ranker/held_out.hpp"

#include <algorithm>
#include <cmath>

#include "core/blas.hpp"
#include "core/random.hpp"
#include "core/simd.hpp"
#include "core/thin_product.hpp"
#include "core/threads.hpp"

namespace modeweave::detail {
namespace {

constexpr std::size_t kMostHeldOutQueries = 3000;
constexpr std::size_t kHeldOutTile = 96;

// A user with many rows would otherwise decide for all the others, so each query has about the same
// chance. These keys are Efraimidis and Spirakis's.
ModeOrder in_drawn_order(MatrixView<std::int64_t> cells, std::size_t mode, bool evens_out,
                         std::size_t count, std::uint64_t seed) {
  const auto query_of = [&](std::size_t cell) {
    std::uint64_t hash = 0;
    for (std::size_t m = 0; evens_out && m < cells.cols; ++m)
      hash = mix(hash + static_cast<std::uint64_t>(m == mode ? 0 : cells(cell, m)));
    return hash % (4 * cells.rows);
  };
  std::vector<float> sizes(4 * cells.rows);
  for (std::size_t cell = 0; cell < cells.rows; ++cell) ++sizes[query_of(cell)];
  std::vector<double> keys;
  for (std::size_t cell = 0; cell < cells.rows; ++cell)
    keys.push_back(-std::log1p(-uniform(seed + cell)) * sizes[query_of(cell)]);
  ModeOrder order = natural_order(cells.rows);
  count = std::min(count, cells.rows);
  std::ranges::partial_sort(order, order.begin() + static_cast<std::ptrdiff_t>(count), {},
                            [&](std::size_t cell) { return keys[cell]; });
  order.resize(count);
  return order;
}

}  // namespace

HeldOutCells::HeldOutCells(MatrixView<std::int64_t> cells, const Shape& shape, ModeOrder modes,
                           std::size_t least, std::uint64_t seed, int threads)
    : is_held_out_(cells.rows), modes_(std::move(modes)), threads_(blas_callers(threads)) {
  const std::size_t wanted = std::min(cells.rows / 10, kMostHeldOutQueries / modes_.size());
  std::vector<std::vector<std::size_t>> counts;
  for (const Index size : shape) counts.emplace_back(size);
  // Two modes that name the same things have one count.
  const auto count_of = [&](std::size_t cell, std::size_t m) -> std::size_t& {
    return counts[m == modes_.back() ? modes_[0] : m][static_cast<std::size_t>(cells(cell, m))];
  };
  for (std::size_t cell = 0; cell < cells.rows; ++cell) {
    for (std::size_t m = 0; m < cells.cols; ++m) ++count_of(cell, m);
  }
  const ModeOrder all = natural_order(cells.cols);
  ModeOrder chosen;
  for (const std::size_t cell :
       in_drawn_order(cells, modes_[0], modes_.size() == 1, 4 * wanted, mix(~seed))) {
    if (chosen.size() == wanted ||
        std::ranges::any_of(all, [&](std::size_t m) { return count_of(cell, m) < 2; }))
      continue;
    for (const std::size_t m : all) --count_of(cell, m);
    chosen.push_back(cell);
  }
  if (chosen.size() < least) chosen.clear();
  for (const std::size_t cell : chosen) is_held_out_[cell] = true;
  if (modes_.size() == 2) hide_other_links(cells, chosen, shape[modes_[0]]);
  cells_ = Matrix<std::int64_t>(chosen.size(), cells.cols);
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    for (const std::size_t m : all) cells_(i, m) = cells(chosen[i], m);
  }
  for (const std::size_t mode : modes_) {
    ModeOrder given = all;
    std::erase(given, mode);
    const Exclusions answers(cells, mode, given);
    for (std::size_t i = 0; i < count(); ++i) known_.push_back(answers.of(cells_.view(), i));
  }
}

// In a sparse graph, another link between the same two labels would give the answer away, and make
// remembering look like predicting. In a dense one, new links have such others too.
void HeldOutCells::hide_other_links(MatrixView<std::int64_t> cells, const ModeOrder& chosen,
                                    double labels) {
  const auto ends_of = [&](std::size_t cell) -> std::pair<std::int64_t, std::int64_t> {
    return std::minmax(cells(cell, modes_[0]), cells(cell, modes_[1]));
  };
  std::vector<std::pair<std::int64_t, std::int64_t>> linked;
  std::ranges::transform(chosen, std::back_inserter(linked), ends_of);
  std::ranges::sort(linked);
  std::vector<bool> hidden;
  for (std::size_t cell = 0; cell < cells.rows; ++cell)
    hidden.push_back(std::ranges::binary_search(linked, ends_of(cell)));
  const bool is_sparse = 4 * static_cast<double>(cells.rows) < labels * labels;
  if (is_sparse && 4 * std::ranges::count(hidden, true) < std::ssize(hidden))
    is_held_out_ = std::move(hidden);
}

std::vector<HeldOutRanks> HeldOutCells::ranks(RankerView model,
                                              const std::vector<ScoreWeights>& blends) const {
  const std::array<double, 4> ones{1, 1, 1, 0};
  model.weights = ones;
  const std::size_t size = model.popularity.rows;
  const std::size_t tiles = ceil_div(count(), kHeldOutTile);
  Matrix<HeldOutRanks> sums(modes_.size() * tiles, blends.size(), {});
  parallel_for(sums.rows(), threads_, [&](std::size_t task, std::size_t) {
    const std::size_t mode = modes_[task / tiles];
    const std::size_t first = task % tiles * kHeldOutTile;
    const MatrixView<std::int64_t> cells{&cells_(first, 0), std::min(kHeldOutTile, count() - first),
                                         cells_.cols()};
    const Matrix<float> queries = query_rows(model, mode, cells);
    const auto part = [&](MatrixView<float> answers, std::size_t column) {
      Matrix<float> scores(answers.cols != 0 ? cells.rows : 1, size, 0);
      answers.rows = size;
      if (answers.cols != 0)
        multiply<float>({&queries(0, column), cells.rows, answers.cols,
                         static_cast<std::ptrdiff_t>(queries.cols())},
                        answers.transposed(), scores.data(), size);
      return scores;
    };
    const Matrix<float> of_vectors = part(model.vectors[model.target], 0);
    const Matrix<float> of_neighbours =
        part(model.target_neighbours, model.vectors[model.target].cols);
    std::vector<float> of_popularity;
    for (std::size_t label = 0; label < size; ++label)
      of_popularity.push_back(std::log1p(model.popularity(label, task / tiles)));
    std::vector<float> scores(size);
    for (std::size_t i = 0; i < cells.rows; ++i) {
      for (std::size_t n = 0; n < blends.size(); ++n) {
        vectorized([out = scores.data(), size, a = &of_vectors(i, 0),
                    b = &of_neighbours(i % of_neighbours.rows(), 0), c = of_popularity.data(),
                    w = blends[n]] {
#pragma omp simd
          for (std::size_t j = 0; j < size; ++j)
            out[j] = static_cast<float>(w[0]) * a[j] + static_cast<float>(w[1]) * b[j] +
                     static_cast<float>(w[2]) * c[j];
        });
        const float own = scores[static_cast<std::size_t>(cells(i, mode))];
        for (const std::int64_t label : known_[task / tiles * count() + first + i])
          scores[static_cast<std::size_t>(label)] = -HUGE_VALF;
        const double rank = std::isfinite(own) ? rank_among(scores, own) : HUGE_VAL;
        sums(task, n).mrr += 1 / rank;
        sums(task, n).gain += 1 / std::log2(1 + rank);
      }
    }
  });
  std::vector<HeldOutRanks> means(blends.size());
  for (std::size_t task = 0; task < sums.rows(); ++task) {
    for (std::size_t n = 0; n < blends.size(); ++n) {
      means[n].mrr += sums(task, n).mrr / static_cast<double>(known_.size());
      means[n].gain += sums(task, n).gain / static_cast<double>(known_.size());
    }
  }
  return means;
}

}  // namespace modeweave::detail
