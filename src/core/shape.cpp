#include "core/shape.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/errors.hpp"
#include "core/simd.hpp"

namespace modeweave::detail {
namespace {

template <class T>
bool all_finite(const T* items, std::size_t count) {
  return vectorized([=] {
    std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t> bad = 0;
    for (std::size_t i = 0; i < count; ++i) bad |= std::bit_cast<decltype(bad)>(items[i] * 0) << 1;
    return bad == 0;
  });
}

}  // namespace

void check_order(std::size_t order) {
  if (order < 1 || order > kMaxOrder) {
    refuse("the order is ", order, ", but must be 1 to ", kMaxOrder);
  }
}

void check_shape(const Shape& shape) {
  check_order(shape.size());
  for (std::size_t mode = 0; mode < shape.size(); ++mode) {
    if (shape[mode] == 0) refuse("mode ", mode, " has dimension 0, but must have at least 1");
  }
}

void check_mode(std::size_t mode, std::size_t order) {
  if (mode >= order) refuse("mode ", mode, " is not in a tensor of order ", order);
}

void check_rank(std::size_t rank) {
  if (rank < 1 || rank > kMaxRank) refuse("the rank is ", rank, ", but must be 1 to ", kMaxRank);
}

void check_stopping(std::size_t max_iters, double tol) {
  if (max_iters < 1) refuse("max_iters must be at least 1");
  if (!(tol >= 0)) refuse("tol is ", tol, ", but must be 0 or more");
}

void check_mode_order(const ModeOrder& modes, std::size_t order) {
  if (!std::ranges::is_permutation(modes, natural_order(order))) {
    refuse("mode_order must name each of the modes 0 to ", order - 1, " once");
  }
}

double cells_in(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies{});
}

ModeOrder natural_order(std::size_t order) {
  ModeOrder modes(order);
  std::iota(modes.begin(), modes.end(), std::size_t{0});
  return modes;
}

ModeOrder shortest_first(const Shape& shape) {
  ModeOrder modes = natural_order(shape.size());
  std::ranges::stable_sort(modes, {}, [&](std::size_t mode) { return shape[mode]; });
  return modes;
}

void check_size(std::size_t rows, std::size_t cols, std::size_t wanted_rows,
                std::size_t wanted_cols, std::string_view name) {
  if (rows != wanted_rows || cols != wanted_cols)
    refuse(name, " is ", rows, " x ", cols, ", but must be ", wanted_rows, " x ", wanted_cols);
}

template <class T>
void check_matrix(MatrixView<T> matrix, std::size_t rows, std::size_t cols, std::string_view name) {
  check_size(matrix.rows, matrix.cols, rows, cols, name);
  const auto is_packed = [](MatrixView<T> view) {
    return view.col_stride == 1 && view.row_stride == static_cast<std::ptrdiff_t>(view.cols);
  };
  if ((is_packed(matrix) || is_packed(matrix.transposed())) && all_finite(matrix.data, rows * cols))
    return;
  for (std::size_t row = 0; row < rows; ++row) {
    bool finite = true;
    for (std::size_t col = 0; col < cols; ++col) finite &= std::isfinite(matrix(row, col));
    if (!finite) refuse(name, " holds NaN or infinity in row ", row);
  }
}

template void check_matrix(MatrixView<float>, std::size_t, std::size_t, std::string_view);
template void check_matrix(MatrixView<double>, std::size_t, std::size_t, std::string_view);

}  // namespace modeweave::detail
