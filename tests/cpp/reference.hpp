// Plain definitions of the operations, cell by cell, to test the engine against.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <map>
#include <random>
#include <vector>

#include "modeweave/modeweave.hpp"

namespace modeweave::testing {

using Cell = std::vector<std::int64_t>;
using Cells = std::map<Cell, double>;

inline constexpr Traversal kTraversals[] = {Traversal::automatic, Traversal::lexicographic,
                                            Traversal::z, Traversal::hilbert, Traversal::tiled};

// Caps the instruction set while it lives. On a CPU without that set, a lower one runs.
struct SimdCap {
  explicit SimdCap(const char* level) { setenv("MODEWEAVE_SIMD", level, 1); }
  ~SimdCap() { unsetenv("MODEWEAVE_SIMD"); }
};
inline constexpr const char* kSimdLevels[] = {"baseline", "avx2", "avx512"};

// A `skew` above 1 favours low indices, which makes long fibers and uneven stripes.
inline Cells random_cells(const Shape& shape, std::size_t draws, std::uint64_t seed,
                          double skew = 1) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> unit(0, 1);
  Cells cells;
  for (std::size_t i = 0; i < draws; ++i) {
    Cell cell;
    for (const Index size : shape)
      cell.push_back(static_cast<std::int64_t>(std::pow(unit(random), skew) * size));
    cells[cell] = 2 * unit(random) - 1;
  }
  return cells;
}

inline SparseTensor to_tensor(const Cells& cells, const Shape& shape,
                              const BuildOptions& options = {}) {
  std::vector<std::int64_t> coords;
  std::vector<double> values;
  for (const auto& [cell, value] : cells) {
    coords.insert(coords.end(), cell.begin(), cell.end());
    values.push_back(value);
  }
  return {MatrixView<std::int64_t>{coords.data(), values.size(), shape.size()}, values, shape,
          options};
}

inline Cell cell_at(const Matrix<std::int64_t>& coords, std::size_t row) {
  return {&coords(row, 0), &coords(row, 0) + coords.cols()};
}

inline Cells to_cells(const SparseTensor& x) {
  const Coo<double> coo = x.to_coo();
  Cells cells;
  for (std::size_t i = 0; i < coo.values.size(); ++i) cells[cell_at(coo.coords, i)] = coo.values[i];
  EXPECT_EQ(cells.size(), x.nnz()) << "a cell is stored twice";
  return cells;
}

template <class T>
Matrix<T> random_matrix(std::size_t rows, std::size_t cols, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<T> uniform(-1, 1);
  Matrix<T> matrix(rows, cols);
  for (std::size_t i = 0; i < rows * cols; ++i) matrix.data()[i] = uniform(random);
  return matrix;
}

template <class T>
struct Factors {
  std::vector<Matrix<T>> matrices;
  std::vector<MatrixView<T>> views;

  Factors(const Shape& shape, std::size_t rank, std::uint64_t seed) {
    for (const Index size : shape) matrices.push_back(random_matrix<T>(size, rank, seed++));
    for (const Matrix<T>& matrix : matrices) views.push_back(matrix.view());
  }
};

// The product of the factors' entries in one column at one cell, leaving out mode `skipped`.
template <class T>
double product_at(const std::vector<MatrixView<T>>& factors, const Cell& cell, std::size_t column,
                  std::size_t skipped = SIZE_MAX) {
  double product = 1;
  for (std::size_t m = 0; m < cell.size(); ++m) {
    if (m != skipped) product *= factors[m](static_cast<std::size_t>(cell[m]), column);
  }
  return product;
}

template <class T>
Matrix<double> reference_mttkrp(const Cells& cells, const std::vector<MatrixView<T>>& factors,
                                std::size_t mode) {
  Matrix<double> result(factors[mode].rows, factors[mode].cols, 0);
  for (const auto& [cell, value] : cells) {
    for (std::size_t r = 0; r < result.cols(); ++r) {
      result(static_cast<std::size_t>(cell[mode]), r) += value * product_at(factors, cell, r, mode);
    }
  }
  return result;
}

// For each stored fiber, `matrix` times it. One row makes this TTV.
template <class T>
std::map<Cell, std::vector<double>> reference_ttm(const Cells& cells, MatrixView<T> matrix,
                                                  std::size_t mode) {
  std::map<Cell, std::vector<double>> fibers;
  for (const auto& [cell, value] : cells) {
    Cell fiber = cell;
    fiber.erase(fiber.begin() + static_cast<std::ptrdiff_t>(mode));
    std::vector<double>& sums = fibers.try_emplace(fiber, matrix.rows).first->second;
    for (std::size_t j = 0; j < matrix.rows; ++j)
      sums[j] += value * matrix(j, static_cast<std::size_t>(cell[mode]));
  }
  return fibers;
}

// NaN counts as an infinite error.
template <class T>
double largest_error(const T* actual, const double* expected, std::size_t count) {
  double largest = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const double error = std::abs(actual[i] - expected[i]) / (1 + std::abs(expected[i]));
    largest = std::isnan(error) ? HUGE_VAL : std::max(largest, error);
  }
  return largest;
}

template <class Body>
std::string refusal(const Body& body) {
  try {
    body();
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "(not refused)";
}

}  // namespace modeweave::testing
