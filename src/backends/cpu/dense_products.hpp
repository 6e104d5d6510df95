// MTTKRPs of a dense array. The modes form two groups, so that the array is a matrix as it lies.
// One matrix product with a group's Khatri-Rao product then serves every mode of the other group.
#pragma once

#include <array>
#include <functional>

#include "core/blas.hpp"
#include "sparse/padded_rows.hpp"

namespace modeweave::detail {

template <class T>
class DenseProducts {
 public:
  // Each mode's padded rows.
  using Factors = const T* const*;
  // Gets rows whose sums are complete. `slot` is below threads().
  using FinishRows = std::function<void(std::size_t slot, T* rows, std::size_t count)>;

  // They are of the cells times `scale`.
  DenseProducts(DenseView<T> array, double scale, std::size_t rank, int threads);

  [[nodiscard]] int threads() const { return threads_; }
  void factor_changed(std::size_t mode) { groups_[1 - side_of(mode)].is_current = false; }
  // `result` is padded, and may be the mode's own factor.
  void mttkrp(std::size_t mode, Factors factors, T* result, const FinishRows& finish = {});
  [[nodiscard]] double squared_residual(Factors factors, std::span<const double> weights) const;

 private:
  static constexpr std::size_t kLine = kCacheLine / sizeof(T);

  struct Group {
    std::size_t begin = 0;
    std::size_t end = 0;
    // The array, summed over the other group's modes with their factors.
    Matrix<T> contracted = {};
    bool is_current = false;
  };

  [[nodiscard]] std::size_t side_of(std::size_t mode) const {
    return mode < groups_[0].end ? 0 : 1;
  }
  [[nodiscard]] std::size_t share_of(std::size_t rows) const {
    return ceil_div(rows, static_cast<std::size_t>(threads_));
  }
  [[nodiscard]] std::size_t cells_of(std::size_t begin, std::size_t end) const;
  // Of the modes [begin, end), times `weights`, in padded rows.
  [[nodiscard]] Matrix<T> khatri_rao(Factors factors, std::size_t begin, std::size_t end,
                                     const std::vector<T>& weights) const;
  void contract(std::size_t side, Factors factors);

  SerialBlas serial_blas_;
  Shape shape_;
  double scale_;
  std::size_t rank_;
  std::size_t stride_;
  int threads_;
  MatrixView<T> matrix_;
  std::array<Group, 2> groups_;
};

}  // namespace modeweave::detail
