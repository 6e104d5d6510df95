// A block's known cells, and the sums over them that a row's posterior needs.
#pragma once

#include "dense/factors.hpp"
#include "modeweave/coupled.hpp"

namespace modeweave::detail {

// A row of numbers for a vector and then for a symmetric matrix's lower triangle. It holds either a
// row's mean and second moment, or its normal equations. Each part fills whole SIMD vectors.
struct MomentLayout {
  std::size_t rank;
  std::size_t matrix_start;
  std::size_t width;

  explicit MomentLayout(std::size_t columns);
  [[nodiscard]] std::size_t at(std::size_t r, std::size_t s) const {
    return matrix_start + std::max(r, s) * (std::max(r, s) + 1) / 2 + std::min(r, s);
  }
};

// Its shared mode comes first, and its values have a mean square of 1.
struct KnownCells {
  KnownCells(const CoupledBlock& block, std::size_t number, int threads);

  [[nodiscard]] std::size_t count() const { return values.size(); }
  // For each of the mode's rows, from the packed moments of every other mode's.
  [[nodiscard]] Factor normal_equations(std::size_t mode, const std::vector<const Factor*>& moments,
                                        const MomentLayout& layout) const;
  // Runs body(cell, each component's value there).
  template <class Body>
  void for_each_term(const std::vector<const Factor*>& means, const Body& body) const {
    std::vector<double> terms(means[0]->cols());
    for (std::size_t cell = 0; cell < count(); ++cell) {
      std::copy_n(&(*means[0])(coords(cell, 0), 0), terms.size(), terms.begin());
      for (std::size_t mode = 1; mode < shape.size(); ++mode) {
        const double* const row = &(*means[mode])(coords(cell, mode), 0);
        for (std::size_t r = 0; r < terms.size(); ++r) terms[r] *= row[r];
      }
      body(cell, terms);
    }
  }
  [[nodiscard]] double squared_error(const std::vector<const Factor*>& means) const;

  Shape shape;
  Matrix<Index> coords;
  std::vector<double> values;
  std::vector<bool> has_subject;
  double scale = 0;  // What the values were divided by.
  int threads;
};

}  // namespace modeweave::detail
