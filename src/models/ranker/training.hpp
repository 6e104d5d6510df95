// The rows as the softmax sees them, and Adagrad over them.
#pragma once

#include "models/ranker/softmax.hpp"
#include "modeweave/ranker.hpp"

namespace modeweave::detail {

// Where a cell's labels lie in a model's tables. The main mode is first, and the answer last.
class VectorPlaces {
 public:
  // It refuses a model whose arrays do not match, and a mode that it cannot rank.
  VectorPlaces(const RankerView& model, std::size_t order, std::size_t answer);

  [[nodiscard]] const std::vector<std::size_t>& tables() const { return tables_; }
  [[nodiscard]] bool is_reverse() const { return is_reverse_; }
  void write(MatrixView<std::int64_t> cells, std::size_t cell, Index* places) const;

 private:
  ModeOrder modes_;
  std::vector<std::size_t> tables_;
  std::vector<std::size_t> sizes_;
  bool is_reverse_;
};

// Adagrad (Duchi, Hazan and Singer). Each share of a batch has its own negatives, and each
// vector's gradients are added in one order. So a seed and a thread count give one result.
class Trainer {
 public:
  // The tables are the model's. Their rows lack their centres until `with_centres`.
  Trainer(const RankerView& model, const VectorPlaces& places, const TrainingRows& rows,
          const RankerOptions& options, int threads);

  // The rate of its steps goes from the first to the last.
  void pass(const TrainingRows& rows, double penalty, double first_rate, double last_rate);
  // An unknown label gets the centre or, if there is none, the mean of the known ones.
  [[nodiscard]] std::vector<Matrix<float>> with_centres() const;

  std::vector<Matrix<float>> tables;
  std::vector<Matrix<float>> squares;  // Of each vector's gradients so far.

 private:
  void apply(std::size_t shares, MatrixView<Index> batch, std::size_t owner, std::size_t owners,
             float rate);

  std::vector<VectorColumn> columns_;
  NegativeSampler sampler_;
  std::size_t share_rows_;
  std::vector<SoftmaxGradient> gradients_;
  std::vector<std::vector<float*>> sums_;  // Where a batch has each vector's gradient, or null.
  bool is_same_;
  std::uint64_t random_;
  int threads_;
};

}  // namespace modeweave::detail
