#pragma once

#include "modeweave/matrix.hpp"

namespace modeweave::detail {

template <class To, class From>
Matrix<To> converted(MatrixView<From> matrix) {
  Matrix<To> result(matrix.rows, matrix.cols);
  for (std::size_t i = 0; i < matrix.rows; ++i) {
    for (std::size_t j = 0; j < matrix.cols; ++j) result(i, j) = static_cast<To>(matrix(i, j));
  }
  return result;
}

template <class To, class From>
Matrix<To> converted(Matrix<From>&& matrix) {
  if constexpr (std::is_same_v<To, From>) {
    return std::move(matrix);
  } else {
    return converted<To>(std::exchange(matrix, {}).view());
  }
}

}  // namespace modeweave::detail
