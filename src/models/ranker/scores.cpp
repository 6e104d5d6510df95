#include "models/ranker/scores.hpp"

#include <map>

#include "core/blas.hpp"
#include "core/simd.hpp"
#include "core/thin_product.hpp"
#include "core/threads.hpp"
#include "solve/family.hpp"
#include "solve/leaders.hpp"

namespace modeweave {
namespace detail {

std::size_t score_width(const RankerView& model) {
  return model.vectors.at(model.target).cols + model.target_neighbours.cols + 1;
}

Matrix<float> query_rows(const RankerView& model, std::size_t mode,
                         MatrixView<std::int64_t> cells) {
  const VectorPlaces places(model, cells.cols, mode);
  const std::size_t width = model.vectors[model.target].cols;
  Matrix<float> rows(cells.rows, score_width(model));
  std::vector<Index> own(places.tables().size());
  for (std::size_t i = 0; i < cells.rows; ++i) {
    places.write(cells, i, own.data());
    float* const row = &rows(i, 0);
    for (std::size_t j = 0; j < width; ++j)
      row[j] = static_cast<float>(model.weights[0]) * model.vectors[places.tables()[0]](own[0], j);
    for (std::size_t c = 1; c + 1 < own.size(); ++c)
      multiply_vectors(row, &model.vectors[places.tables()[c]](own[c], 0), false, width / 2, row);
    for (std::size_t j = 0; j < model.main_neighbours.cols; ++j)
      row[width + j] = static_cast<float>(model.weights[1]) * model.main_neighbours(own[0], j);
    row[rows.cols() - 1] = static_cast<float>(model.weights[2]);
  }
  return rows;
}

void write_answer_row(const RankerView& model, std::size_t mode, std::size_t label, float* row) {
  const MatrixView<float> vectors = model.vectors[model.target];
  row = std::copy_n(&vectors(label, 0), vectors.cols, row);
  for (std::size_t j = 0; j < model.target_neighbours.cols; ++j)
    *row++ = model.target_neighbours(label, j);
  const bool counts = model.weights[2] != 0 && label < model.popularity.rows;
  *row = counts ? std::log1p(model.popularity(label, mode == model.target ? 0 : 1)) : 0;
}

double rank_among(std::span<const float> scores, float own) {
  return 1 + vectorized([=] {
               std::uint32_t halves = 0;
               for (const float score : scores)
                 halves += (score > own ? 1U : 0U) + (score >= own ? 1U : 0U);
               return halves;
             }) / 2.0;
}

}  // namespace detail

using namespace detail;

namespace {

constexpr std::size_t kQueriesAtOnce = 96;
constexpr std::size_t kLabelsAtOnce = 1024;

std::size_t order_of(const RankerView& model) {
  const bool has_directions = model.is_same && model.vectors.size() == 3 &&
                              model.vectors[2].rows == 2 && std::max(model.target, model.main) == 1;
  return model.vectors.size() - (has_directions ? 1 : 0);
}

// One query's part in the sums of reciprocal ranks and of recall. `scores` has lost the excluded.
void add_quality(RankingQuality& sums, std::span<float> scores,
                 const std::vector<std::size_t>& answers, std::size_t count) {
  std::vector<float> own;
  for (const std::size_t place : answers)
    own.push_back(place < scores.size() ? std::exchange(scores[place], -HUGE_VALF) : -HUGE_VALF);
  std::ranges::sort(own, std::greater{});
  for (std::size_t n = 0; n < own.size() && own[n] > -HUGE_VALF; ++n) {
    const double rank = rank_among(scores, own[n]);
    sums.mrr += 1 / rank;
    sums.recall += rank + static_cast<double>(n) <= static_cast<double>(count)
                       ? 1 / static_cast<double>(own.size())
                       : 0;
  }
}

}  // namespace

RankerView RankerModel::view() const {
  RankerView own{target,
                 main,
                 is_same,
                 {},
                 main_neighbours.view(),
                 target_neighbours.view(),
                 popularity.view(),
                 weights};
  for (std::size_t mode = 0; mode < vectors.size(); ++mode)
    own.vectors.push_back(vectors[is_same && mode == main ? target : mode].view());
  return own;
}

std::vector<double> predict(const RankerView& model, std::size_t mode,
                            MatrixView<std::int64_t> cells) {
  const VectorPlaces checked(model, cells.cols, mode);
  std::vector<double> scores;
  std::vector<float> answer(score_width(model));
  for (std::size_t first = 0; first < cells.rows; first += kQueriesAtOnce) {
    const MatrixView<std::int64_t> some{&cells(first, 0),
                                        std::min(kQueriesAtOnce, cells.rows - first), cells.cols,
                                        cells.row_stride, cells.col_stride};
    const Matrix<float> queries = query_rows(model, mode, some);
    for (std::size_t i = 0; i < some.rows; ++i) {
      write_answer_row(model, mode,
                       std::min(static_cast<std::size_t>(some(i, mode)), model.popularity.rows),
                       answer.data());
      scores.push_back(std::inner_product(answer.begin(), answer.end(), &queries(i, 0), 0.0));
    }
  }
  return scores;
}

RankedLabels::RankedLabels(const RankerView& model, std::size_t mode) : mode_(mode) {
  const VectorPlaces checked(model, order_of(model), mode);
  const std::size_t size = model.popularity.rows;
  rows_ = Matrix<float>(size, score_width(model));
  codes_ = Matrix<std::int8_t>(size, round_up(rows_.cols(), 64), 0);
  spreads_.assign(rows_.cols(), 1e-20F);
  for (std::size_t label = 0; label < size; ++label) {
    write_answer_row(model, mode, label, &rows_(label, 0));
    for (std::size_t j = 0; j < rows_.cols(); ++j)
      spreads_[j] += std::abs(rows_(label, j)) / static_cast<float>(size);
  }
  std::vector<float> row(rows_.cols());
  for (std::size_t label = 0; label < size; ++label) {
    float largest = 1e-20F;
    for (std::size_t j = 0; j < row.size(); ++j)
      largest = std::max(largest, std::abs(row[j] = rows_(label, j) / spreads_[j]));
    const float step = steps_.emplace_back(largest / 127);
    float lost = 0;
    for (std::size_t j = 0; j < row.size(); ++j) {
      const auto code = static_cast<std::int8_t>(row[j] / step + std::copysign(0.5F, row[j]));
      codes_(label, j) = code;
      lost +=
          (row[j] - step * static_cast<float>(code)) * (row[j] - step * static_cast<float>(code));
    }
    // The margin is for the rounding of the sums.
    errors_.push_back(std::sqrt(lost) + 0.01F * step);
  }
}

void RankedLabels::bound_scores(const float* query, std::size_t first,
                                std::span<float> bounds) const {
  // Whole numbers of this size add up exactly in 32 bits.
  const float most = std::min(32767.0F, 1.6e7F / static_cast<float>(codes_.cols()));
  float largest = 1e-30F;
  for (std::size_t j = 0; j < spreads_.size(); ++j)
    largest = std::max(largest, std::abs(query[j] * spreads_[j]));
  const float step = largest / most;
  std::vector<std::int16_t> own(codes_.cols());
  float squares = 0;
  for (std::size_t j = 0; j < spreads_.size(); ++j) {
    own[j] = static_cast<std::int16_t>(query[j] * spreads_[j] / step);
    squares += query[j] * spreads_[j] * query[j] * spreads_[j];
  }
  vectorized([&, length = std::sqrt(squares), width = own.size(), numbers = own.data()] {
    for (std::size_t i = 0; i < bounds.size(); ++i) {
      const std::int8_t* const codes = &codes_(first + i, 0);
      std::int32_t sum = 0;
      for (std::size_t j = 0; j < width; ++j) sum += numbers[j] * std::int16_t{codes[j]};
      const auto slack = static_cast<std::int32_t>(127 * width);
      bounds[i] =
          static_cast<float>(sum + slack) * step * steps_[first + i] + length * errors_[first + i];
    }
  });
}

TopIndices RankedLabels::top(const RankerView& model, const Exclusions& excluded,
                             MatrixView<std::int64_t> queries, std::size_t count,
                             const Resources& resources) const {
  check_size(model.popularity.rows, score_width(model), rows_.rows(), rows_.cols(),
             "the model's labels");
  TopIndices best = empty_answers(queries.rows, count, rows_.rows());
  const SerialBlas serial_blas;
  const int threads = blas_callers(require_cpu("the ranker", resources));
  parallel_chunks(queries.rows, kQueriesAtOnce, threads, [&](auto, auto begin, auto end) {
    const Matrix<float> rows = query_rows(
        model, mode_,
        {&queries(begin, 0), end - begin, queries.cols, queries.row_stride, queries.col_stride});
    std::vector<Leaders> leaders;
    for (std::size_t i = begin; i < end; ++i) leaders.emplace_back(count, excluded.of(queries, i));
    Matrix<float> tile(rows.rows(), kLabelsAtOnce);
    for (std::size_t first = 0; first < rows_.rows(); first += kLabelsAtOnce) {
      const std::size_t size = std::min(kLabelsAtOnce, rows_.rows() - first);
      if (rows.rows() > 1) {
        multiply_rows<float>(rows.view(), {&rows_(first, 0), size, rows_.cols()}, tile.data(),
                             tile.cols());
      } else {
        bound_scores(rows.data(), first, {tile.data(), size});
        for (std::size_t n = 0; n < size; ++n) {
          if (tile(0, n) > leaders[0].bar())
            multiply_rows<float>(rows.view(), {&rows_(first + n, 0), 1, rows_.cols()}, &tile(0, n),
                                 1);
        }
      }
      for (std::size_t i = 0; i < rows.rows(); ++i)
        leaders[i].consider(&tile(i, 0), size, [&](std::size_t n) { return first + n; });
    }
    for (std::size_t i = begin; i < end; ++i) leaders[i - begin].write(best, i);
  });
  return best;
}

std::array<RankingQuality, 2> RankedLabels::evaluate(const RankerView& model,
                                                     const Exclusions& excluded,
                                                     MatrixView<std::int64_t> cells,
                                                     std::size_t count,
                                                     const Resources& resources) const {
  check_size(model.popularity.rows, score_width(model), rows_.rows(), rows_.cols(),
             "the model's labels");
  check_mode(mode_, cells.cols);
  if (cells.rows == 0) refuse("there are no rows to evaluate");
  const std::size_t size = rows_.rows();
  std::vector<float> popularity;
  for (std::size_t label = 0; label < size; ++label)
    popularity.push_back(model.popularity(label, mode_ == model.target ? 0 : 1));
  const auto place_of = [&](std::int64_t label) {
    return std::min(static_cast<std::size_t>(label), size);
  };
  std::map<std::vector<std::int64_t>, std::vector<std::int64_t>> by_query;
  for (std::size_t i = 0; i < cells.rows; ++i) {
    std::vector<std::int64_t> query;
    for (std::size_t m = 0; m < cells.cols; ++m) query.push_back(m == mode_ ? 0 : cells(i, m));
    by_query[query].push_back(cells(i, mode_));
  }
  Matrix<std::int64_t> queries(by_query.size(), cells.cols);
  std::vector<std::vector<std::size_t>> answers;
  double total = 0;
  for (auto& [query, labels] : by_query) {
    std::ranges::copy(query, &queries(answers.size(), 0));
    std::ranges::sort(labels);
    labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
    std::ranges::transform(labels, std::back_inserter(answers.emplace_back()), place_of);
    total += static_cast<double>(labels.size());
  }
  std::vector<std::array<RankingQuality, 2>> parts(ceil_div(queries.rows(), kQueriesAtOnce));
  const SerialBlas serial_blas;
  parallel_chunks(
      queries.rows(), kQueriesAtOnce, blas_callers(require_cpu("the ranker", resources)),
      [&](auto part, auto begin, auto end) {
        Matrix<float> scores = product_of(
            query_rows(model, mode_, {&queries(begin, 0), end - begin, cells.cols}).view(),
            rows_.view().transposed());
        for (std::size_t i = begin; i < end; ++i) {
          std::vector<float> counts = popularity;
          const std::array<std::span<float>, 2> both{std::span(&scores(i - begin, 0), size),
                                                     counts};
          for (const std::int64_t label : excluded.of(queries.view(), i)) {
            const std::size_t place = place_of(label);
            if (place != size && std::ranges::count(answers[i], place) == 0)
              both[0][place] = both[1][place] = -HUGE_VALF;
          }
          for (std::size_t n = 0; n < both.size(); ++n)
            add_quality(parts[part][n], both[n], answers[i], count);
        }
      });
  std::array<RankingQuality, 2> found;
  for (const std::array<RankingQuality, 2>& part : parts) {
    for (std::size_t n = 0; n < found.size(); ++n) {
      found[n].mrr += part[n].mrr / total;
      found[n].recall += part[n].recall / static_cast<double>(queries.rows());
    }
  }
  return found;
}

}  // namespace modeweave
