#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "modeweave/matrix.hpp"

namespace modeweave::detail {

inline constexpr std::size_t kMaxOrder = 8;
inline constexpr std::size_t kMaxRank = 4096;
inline constexpr std::uint64_t kMaxDimension = std::numeric_limits<Index>::max();

using ModeOrder = std::vector<std::size_t>;

constexpr std::size_t ceil_div(std::size_t a, std::size_t b) { return (a + b - 1) / b; }
constexpr std::size_t round_up(std::size_t a, std::size_t b) { return ceil_div(a, b) * b; }

// The bits that tell `count` things apart.
constexpr unsigned bits_for(std::uint64_t count) {
  return count <= 1 ? 0 : static_cast<unsigned>(std::bit_width(count - 1));
}

void check_order(std::size_t order);
void check_shape(const Shape& shape);
void check_mode(std::size_t mode, std::size_t order);
void check_rank(std::size_t rank);
void check_stopping(std::size_t max_iters, double tol);
void check_mode_order(const ModeOrder& modes, std::size_t order);

// Exact for any array that fits in memory.
double cells_in(const Shape& shape);

ModeOrder natural_order(std::size_t order);
ModeOrder shortest_first(const Shape& shape);

void check_size(std::size_t rows, std::size_t cols, std::size_t wanted_rows,
                std::size_t wanted_cols, std::string_view name);
// Refuses a matrix of another size, or one that holds NaN or infinity.
template <class T>
void check_matrix(MatrixView<T> matrix, std::size_t rows, std::size_t cols, std::string_view name);

}  // namespace modeweave::detail
