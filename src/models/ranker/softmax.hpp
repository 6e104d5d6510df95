// The loss of a few rows, and its gradient. A row's query q is the product of its given labels'
// vectors, and a label's score is s(v) = Re(q . conj(v)). The loss is
//
//   -s(target) + log(exp s(target) + the sum over sampled labels of exp s(v) / their chance)
//     + penalty * the sum of |z|^3 over the numbers z of the row's vectors.
//
// That is Lacroix, Usunier and Obozinski's ComplEx-N3, with Bengio and Senecal's sampled softmax.
#pragma once

#include <span>

#include "models/ranker/negatives.hpp"

namespace modeweave::detail {

// What a column of the rows names. Its vector is a row of the table plus a centre, and only the row
// is penalised. So a mode that tells nothing is learnt away, and a rare label stays near the usual.
struct VectorColumn {
  enum class Centre { none, ones, last_row };

  std::size_t table;
  Centre centre = Centre::none;

  void add_centre(MatrixView<float> rows, float* vector) const {
    const float* const last = &rows(rows.rows - 1, 0);
    for (std::size_t j = 0; centre == Centre::last_row && j < rows.cols; ++j) vector[j] += last[j];
    for (std::size_t j = 0; centre == Centre::ones && j < rows.cols / 2; ++j) vector[j] += 1;
  }
};

// out = a b, or a conj(b), for vectors of `rank` complex numbers. `out` may be a.
void multiply_vectors(const float* a, const float* b, bool conjugates, std::size_t rank,
                      float* out);

class SoftmaxGradient {
 public:
  // The last column is the target. If the first has the same table, then a row's own first label is
  // always among its negatives, since it is the likeliest wrong answer.
  SoftmaxGradient(std::vector<VectorColumn> columns, std::size_t width, std::size_t most_rows);

  // `rows` has an index for each column. It gives the weighted sum of the losses.
  double compute(const std::vector<MatrixView<float>>& tables, MatrixView<Index> rows,
                 std::span<const float> weights, Negatives drawn, double penalty);

  // A row for each of the rows, by column, and one for each negative.
  std::vector<Matrix<float>> of_columns;
  Matrix<float> of_negatives;
  std::vector<float> of_first_centre;
  Negatives negatives;

 private:
  // Turns the scores into the loss's slopes, and gives the loss.
  double normalize(MatrixView<Index> rows, std::span<const float> weights);
  void finish_row(const std::vector<MatrixView<float>>& tables, const Index* row, std::size_t i,
                  float shrinkage, double& cubes);

  std::vector<VectorColumn> columns_;
  std::size_t rank_;
  bool is_own_negative_;
  std::vector<Matrix<float>> vectors_;  // Of the given columns.
  Matrix<float> queries_;
  Matrix<float> turned_queries_;
  Matrix<float> sampled_;
  Matrix<float> scores_;  // A row for each negative, then for the own label, and then the target.
  Matrix<float> of_queries_;
};

}  // namespace modeweave::detail
