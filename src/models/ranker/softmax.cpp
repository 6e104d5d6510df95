#include "models/ranker/softmax.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/simd.hpp"
#include "core/thin_product.hpp"

namespace modeweave::detail {
namespace {

constexpr float kNoScore = -1e30F;

// For x <= 0, to six digits. The library's would not be vectorised.
[[gnu::always_inline]] inline float exp_of_negative(float x) {
  const float twos = (x > -80 ? x : -80) * 1.44269504F;
  const auto whole = static_cast<std::int32_t>(twos - 0.5F);
  const float f = twos - static_cast<float>(whole);
  const float power =
      1 +
      f * (0.69314718F + f * (0.2402221F + f * (0.0555036F + f * (0.0096713F + f * 0.0013395F))));
  return power * std::bit_cast<float>((whole + 127) << 23);
}

[[gnu::always_inline]] inline float dot_of(const float* a, const float* b, std::size_t size) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::size_t j = 0; j < size; ++j) sum += a[j] * b[j];
  return sum;
}

[[gnu::always_inline]] inline void multiply_into(const float* a, const float* b, float sign,
                                                 std::size_t rank, float* out) {
#pragma omp simd
  for (std::size_t r = 0; r < rank; ++r) {
    const float real = a[r] * b[r] - sign * a[rank + r] * b[rank + r];
    out[rank + r] = a[rank + r] * b[r] + sign * a[r] * b[rank + r];
    out[r] = real;
  }
}

// Adds the gradient of `weight` times the cubes, and gives their sum.
[[gnu::always_inline]] inline float add_cubes(const float* vector, float weight, std::size_t rank,
                                              float* gradient) {
  float cubes = 0;
#pragma omp simd reduction(+ : cubes)
  for (std::size_t r = 0; r < rank; ++r) {
    const float size = std::sqrt(vector[r] * vector[r] + vector[rank + r] * vector[rank + r]);
    gradient[r] += 3 * weight * size * vector[r];
    gradient[rank + r] += 3 * weight * size * vector[rank + r];
    cubes += size * size * size;
  }
  return cubes;
}

void transpose_into(MatrixView<float> a, Matrix<float>& out) {
  constexpr std::size_t kBlock = 16;
  for (std::size_t first = 0; first < a.rows; first += kBlock) {
    for (std::size_t j = 0; j < a.cols; ++j) {
      for (std::size_t i = first; i < std::min(first + kBlock, a.rows); ++i)
        out(j, i) = a.data[i * a.cols + j];
    }
  }
}

}  // namespace

void multiply_vectors(const float* a, const float* b, bool conjugates, std::size_t rank,
                      float* out) {
  multiply_into(a, b, conjugates ? -1 : 1, rank, out);
}

SoftmaxGradient::SoftmaxGradient(std::vector<VectorColumn> columns, std::size_t width,
                                 std::size_t most_rows)
    : of_columns(columns.size(), Matrix<float>(most_rows, width, 0)),
      of_first_centre(width),
      columns_(std::move(columns)),
      rank_(width / 2),
      is_own_negative_(columns_.front().table == columns_.back().table),
      vectors_(columns_.size() - 1, of_columns[0]),
      queries_(most_rows, width),
      turned_queries_(width, most_rows),
      of_queries_(most_rows, width) {}

double SoftmaxGradient::normalize(MatrixView<Index> rows, std::span<const float> weights) {
  const std::size_t drawn = negatives.labels.size();
  for (std::size_t i = 0; i < rows.rows; ++i) {
    // The target and the own label have rows of their own.
    for (const Index label :
         {rows(i, rows.cols - 1), rows(i, is_own_negative_ ? 0 : rows.cols - 1)}) {
      const auto found = std::ranges::lower_bound(negatives.labels, label);
      if (found != negatives.labels.end() && *found == label)
        scores_(static_cast<std::size_t>(found - negatives.labels.begin()), i) = kNoScore;
    }
  }
  std::vector<float> tops(&scores_(drawn + 1, 0), &scores_(drawn + 1, 0) + rows.rows);
  const std::vector<float> targets = tops;
  std::vector<float> totals(rows.rows);
  std::vector<float> scales(rows.rows);
  vectorized(
      [&, count = rows.rows, top = tops.data(), total = totals.data(), scale = scales.data()] {
        for (std::size_t n = 0; n <= drawn; ++n) {
          float* const row = &scores_(n, 0);
          const float correction = n < drawn ? negatives.log_chances[n] : 0;
#pragma omp simd
          for (std::size_t i = 0; i < count; ++i) {
            const float score = row[i] - correction;
            row[i] = score;
            top[i] = score > top[i] ? score : top[i];
          }
        }
        for (std::size_t n = 0; n < drawn + 2; ++n) {
          float* const row = &scores_(n, 0);
#pragma omp simd
          for (std::size_t i = 0; i < count; ++i)
            total[i] += row[i] = exp_of_negative(row[i] - top[i]);
        }
        for (std::size_t i = 0; i < count; ++i) scale[i] = weights[i] / total[i];
        for (std::size_t n = 0; n < drawn + 2; ++n) {
          float* const row = &scores_(n, 0);
#pragma omp simd
          for (std::size_t i = 0; i < count; ++i) row[i] *= scale[i];
        }
      });
  double loss = 0;
  for (std::size_t i = 0; i < rows.rows; ++i) {
    scores_(drawn + 1, i) -= weights[i];
    loss += weights[i] * (std::log(totals[i]) + tops[i] - targets[i]);
  }
  return loss;
}

void SoftmaxGradient::finish_row(const std::vector<MatrixView<float>>& tables, const Index* row,
                                 std::size_t i, float shrinkage, double& cubes) {
  cubes += shrinkage * vectorized([&, width = 2 * rank_, last = columns_.size() - 1] {
             const float of_own = scores_(negatives.labels.size(), i);
             const float of_target = scores_(negatives.labels.size() + 1, i);
             const float* const target = &tables[columns_[last].table](row[last], 0);
             const float* const own = &vectors_[0](i, 0);
             const float* const query = &queries_(i, 0);
             float* const slope = &of_queries_(i, 0);
             float* const of_last = &of_columns[last](i, 0);
#pragma omp simd
             for (std::size_t j = 0; j < width; ++j) {
               slope[j] += of_target * target[j] + of_own * own[j];
               of_last[j] = of_target * query[j];
             }
             for (std::size_t c = 0; c < last; ++c) {
               const float* from = slope;
               for (std::size_t other = 0; other < last; ++other) {
                 if (other != c)
                   multiply_into(std::exchange(from, &of_columns[c](i, 0)), &vectors_[other](i, 0),
                                 -1, rank_, &of_columns[c](i, 0));
               }
               if (from == slope) std::copy_n(slope, width, &of_columns[c](i, 0));
             }
             float* const of_first = &of_columns[0](i, 0);
             float* const of_centre = of_first_centre.data();
#pragma omp simd
             for (std::size_t j = 0; j < width; ++j) {
               of_centre[j] += of_first[j];
               of_first[j] += of_own * query[j];
             }
             float sum = 0;
             for (std::size_t c = 0; c <= last; ++c)
               sum += add_cubes(&tables[columns_[c].table](row[c], 0), shrinkage, rank_,
                                &of_columns[c](i, 0));
             return sum;
           });
}

double SoftmaxGradient::compute(const std::vector<MatrixView<float>>& tables,
                                MatrixView<Index> rows, std::span<const float> weights,
                                Negatives drawn, double penalty) {
  negatives = std::move(drawn);
  const std::size_t count = negatives.labels.size();
  const std::size_t width = 2 * rank_;
  const std::size_t last = columns_.size() - 1;
  const MatrixView<float> targets = tables[columns_[last].table];
  if (sampled_.rows() < count) {
    of_negatives = sampled_ = Matrix<float>(count, width, 0);
    scores_ = Matrix<float>(count + 2, queries_.rows(), 0);
  }
  vectorized([&] {
    constexpr std::size_t kAhead = 4;
    const auto fetch = [&](const float* vector) {
      for (std::size_t j = 0; j < width; j += 16) __builtin_prefetch(vector + j);
    };
    for (std::size_t n = 0; n < count; ++n) {
      fetch(&targets(negatives.labels[std::min(n + kAhead, count - 1)], 0));
      std::copy_n(&targets(negatives.labels[n], 0), width, &sampled_(n, 0));
    }
    for (std::size_t i = 0; i < rows.rows; ++i) {
      for (std::size_t c = 0; c <= last; ++c)
        fetch(&tables[columns_[c].table](rows(std::min(i + kAhead, rows.rows - 1), c), 0));
      float* const query = &queries_(i, 0);
      for (std::size_t c = 0; c < last; ++c) {
        float* const vector = &vectors_[c](i, 0);
        std::copy_n(&tables[columns_[c].table](rows(i, c), 0), width, vector);
        columns_[c].add_centre(tables[columns_[c].table], vector);
        if (c == 0) std::copy_n(vector, width, query);
        if (c != 0) multiply_into(query, vector, 1, rank_, query);
      }
      const bool has_own = is_own_negative_ && rows(i, 0) != rows(i, last);
      scores_(count, i) = has_own ? dot_of(query, &vectors_[0](i, 0), width) : kNoScore;
      scores_(count + 1, i) = dot_of(query, &targets(rows(i, last), 0), width);
    }
  });
  const auto stride = static_cast<std::ptrdiff_t>(queries_.rows());
  const MatrixView<float> queries{queries_.data(), rows.rows, width};
  const MatrixView<float> sampled{sampled_.data(), count, width};
  const MatrixView<float> slopes{scores_.data(), count, rows.rows, stride};
  transpose_into(queries, turned_queries_);
  multiply_thin<float>(sampled, {turned_queries_.data(), width, rows.rows, stride}, scores_.data(),
                       scores_.cols());
  double loss = normalize(rows, weights);
  multiply_thin(slopes, queries, of_negatives.data(), width);
  multiply_thin(slopes.transposed(), sampled, of_queries_.data(), width);
  std::ranges::fill(of_first_centre, 0.0F);
  for (std::size_t i = 0; i < rows.rows; ++i)
    finish_row(tables, &rows(i, 0), i, static_cast<float>(penalty) * weights[i], loss);
  return loss;
}

}  // namespace modeweave::detail
