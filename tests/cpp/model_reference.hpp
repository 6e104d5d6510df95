// The models' textbook steps, row by row and cell by cell.
#pragma once

#include "reference.hpp"

namespace modeweave::testing {

using Table = std::vector<std::vector<double>>;

inline Cells with_zeros(const Cells& stored, const Shape& shape) {
  Cells cells = stored;
  Cell cell(shape.size());
  for (std::size_t mode = 0; mode < shape.size();) {
    cells.try_emplace(cell, 0);
    for (mode = 0; mode < shape.size() && ++cell[mode] == shape[mode]; ++mode) cell[mode] = 0;
  }
  return cells;
}

// It starts from options.init, whose columns must have the same norm in every mode. It updates the
// modes in options.mode_order, and knows no way to stop but max_iters.
class PlainCp {
 public:
  PlainCp(const Cells& stored, const Shape& shape, const CpOptions& options)
      : options_(options),
        cells_(options.missing == Missing::zero ? with_zeros(stored, shape) : stored),
        rank_(options.init[0].cols),
        learns_(options.missing == Missing::unknown && !options.reg && options.l1 == 0) {
    for (const MatrixView<double>& factor : options.init) {
      Table& rows = means_.emplace_back(factor.rows, std::vector<double>(rank_));
      variances_.push_back(rows);
      centres_.emplace_back(rank_);
      spreads_.emplace_back(rank_);
      for (std::size_t i = 0; i < factor.rows * rank_; ++i) {
        const double number = rows[i / rank_][i % rank_] = factor(i / rank_, i % rank_);
        spreads_.back()[i % rank_] += number * number / static_cast<double>(factor.rows);
      }
    }
    for (const auto& [cell, x] : cells_) noise_ += 0.01 * x * x / count();
    if (options.loss == Loss::gaussian && options.missing == Missing::zero) size_to_data();
    for (std::size_t iteration = 0; iteration < options.max_iters; ++iteration) {
      for (const std::size_t mode : options.mode_order)
        options.loss == Loss::poisson ? multiply(mode) : solve(mode);
      noise_ = uncertainty_ / count();
      for (const auto& [cell, x] : cells_) noise_ += std::pow(x - at(cell), 2) / count();
    }
  }

  [[nodiscard]] double at(const Cell& cell) const {
    double value = 0;
    for (std::size_t r = 0; r < rank_; ++r) value += others(cell, SIZE_MAX, r);
    return value;
  }

 private:
  [[nodiscard]] double count() const { return static_cast<double>(cells_.size()); }

  // The mean of the product of a column's numbers in the other modes, or of its square.
  [[nodiscard]] double others(const Cell& cell, std::size_t mode, std::size_t r,
                              bool square = false) const {
    double product = 1;
    for (std::size_t m = 0; m < cell.size(); ++m) {
      const double mean = means_[m][cell[m]][r];
      if (m != mode) product *= square ? mean * mean + variances_[m][cell[m]][r] : mean;
    }
    return product;
  }

  void size_to_data() {
    double overlap = 0;
    double squares = 0;
    for (const auto& [cell, x] : cells_) {
      overlap += x * at(cell);
      squares += at(cell) * at(cell);
    }
    for (Table& factor : means_) {
      for (std::vector<double>& row : factor) {
        for (double& number : row)
          number *= std::pow(overlap / squares, 1.0 / static_cast<double>(means_.size()));
      }
    }
  }

  void multiply(std::size_t mode) {
    for (int step = 0; step < 10; ++step) {
      Table ratios(means_[mode].size(), std::vector<double>(rank_));
      Table sums = ratios;
      for (const auto& [cell, x] : cells_) {
        for (std::size_t r = 0; r < rank_; ++r) {
          ratios[cell[mode]][r] += x / at(cell) * others(cell, mode, r);
          sums[cell[mode]][r] += others(cell, mode, r);
        }
      }
      for (std::size_t i = 0; i < sums.size() * rank_; ++i)
        means_[mode][i / rank_][i % rank_] *=
            ratios[i / rank_][i % rank_] / sums[i / rank_][i % rank_];
    }
  }

  void solve(std::size_t mode) {
    uncertainty_ = 0;
    for (std::size_t i = 0; i < means_[mode].size(); ++i) solve_row(mode, i);
    const auto rows = static_cast<double>(means_[mode].size());
    for (std::size_t r = 0; learns_ && r < rank_; ++r) {
      double sum = 0;
      double squares = 0;
      for (std::size_t i = 0; i < means_[mode].size(); ++i) {
        sum += means_[mode][i][r];
        squares += std::pow(means_[mode][i][r], 2) + variances_[mode][i][r];
      }
      centres_[mode][r] = sum / (rows + 1);
      spreads_[mode][r] = (squares - sum * sum / (rows + 1)) / rows;
    }
  }

  void solve_row(std::size_t mode, std::size_t i) {
    Table matrix(rank_, std::vector<double>(rank_));
    std::vector<double> right(rank_);
    std::vector<double> doubts(rank_);
    for (const auto& [cell, x] : cells_) {
      if (cell[mode] != static_cast<std::int64_t>(i)) continue;
      const double weight =
          std::min(1.0, options_.huber_delta.value_or(HUGE_VAL) / std::abs(x - at(cell)));
      for (std::size_t r = 0; r < rank_; ++r) {
        const double h = others(cell, mode, r);
        right[r] += weight * x * h;
        doubts[r] += weight * (others(cell, mode, r, true) - h * h);
        for (std::size_t s = 0; s < rank_; ++s) matrix[r][s] += weight * h * others(cell, mode, s);
      }
    }
    std::vector<double> prior_precision(rank_, options_.reg.value_or(0));
    for (std::size_t r = 0; r < rank_; ++r) {
      if (learns_) prior_precision[r] = noise_ / spreads_[mode][r];
      matrix[r][r] += doubts[r] + prior_precision[r];
      right[r] += prior_precision[r] * centres_[mode][r];
    }
    std::vector<double>& row = means_[mode][i];
    for (std::size_t step = 0; step < 500 * rank_; ++step) {
      const std::size_t r = step % rank_;
      double pull = right[r];
      for (std::size_t s = 0; s < rank_; ++s) pull -= s == r ? 0 : matrix[r][s] * row[s];
      row[r] = (pull - std::clamp(pull, -options_.l1, options_.l1)) / matrix[r][r];
      if (options_.nonnegative) row[r] = std::max(row[r], 0.0);
    }
    for (std::size_t r = 0; learns_ && r < rank_; ++r) {
      const double variance = variances_[mode][i][r] = noise_ / matrix[r][r];
      uncertainty_ += doubts[r] * row[r] * row[r] + variance * (matrix[r][r] - prior_precision[r]);
    }
  }

  CpOptions options_;
  Cells cells_;
  std::size_t rank_;
  bool learns_;
  std::vector<Table> means_;
  std::vector<Table> variances_;
  Table centres_;
  Table spreads_;
  double noise_ = 0;
  double uncertainty_ = 0;
};

// Higher-order orthogonal iteration for order 3 and ranks of 2, run until it has long settled.
class PlainTucker {
 public:
  PlainTucker(const Cells& cells, const Shape& shape) : factors_(shape, 2, 0) {
    for (std::size_t step = 0; step < 600; ++step) {
      const std::size_t mode = step % 3;
      Table y(shape[mode], std::vector<double>(4));
      for (const auto& [cell, x] : cells) {
        for (std::size_t j = 0; j < 4; ++j)
          y[cell[mode]][j] +=
              x * entry(cell, (mode + 1) % 3, j / 2) * entry(cell, (mode + 2) % 3, j % 2);
      }
      Matrix<double>& factor = factors_.matrices[mode];
      for (std::size_t r = 0; r < 2; ++r) {
        std::vector<double> column(y.size());
        for (std::size_t i = 0; i < y.size(); ++i) {
          for (std::size_t k = 0; k < y.size() * 4; ++k)
            column[i] += y[i][k % 4] * y[k / 4][k % 4] * factor(k / 4, r);
        }
        double along = 0;
        double squares = 0;
        for (std::size_t i = 0; r == 1 && i < y.size(); ++i) along += column[i] * factor(i, 0);
        for (std::size_t i = 0; i < y.size(); ++i)
          squares += std::pow(column[i] -= along * factor(i, 0), 2);
        for (std::size_t i = 0; i < y.size(); ++i) factor(i, r) = column[i] / std::sqrt(squares);
      }
    }
    for (const auto& [cell, x] : cells) {
      for (std::size_t j = 0; j < 8; ++j) core_[j] += x * basis(cell, j);
    }
  }

  [[nodiscard]] double at(const Cell& cell) const {
    double value = 0;
    for (std::size_t j = 0; j < 8; ++j) value += core_[j] * basis(cell, j);
    return value;
  }

 private:
  [[nodiscard]] double entry(const Cell& cell, std::size_t mode, std::size_t r) const {
    return factors_.matrices[mode](cell[mode], r);
  }
  [[nodiscard]] double basis(const Cell& cell, std::size_t j) const {
    return entry(cell, 0, j / 4) * entry(cell, 1, j / 2 % 2) * entry(cell, 2, j % 2);
  }

  Factors<double> factors_;
  double core_[8] = {};
};

}  // namespace modeweave::testing
