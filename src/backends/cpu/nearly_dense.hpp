// Least squares on the known cells of a tensor that has few gaps. Every slice of a whole array has
// the same normal equations, so a slice's own are those less its gaps'. Dense products give the
// right sides.
#pragma once

#include <optional>

#include "backends/cpu/dense_products.hpp"
#include "backends/cpu/stored_cells.hpp"

namespace modeweave::detail {

template <class T>
class NearlyDense {
 public:
  static bool suits(const Bitif& known);

  NearlyDense(const Bitif& known, double scale, std::size_t rank, int threads);

  void factor_changed(std::size_t level) { products_.factor_changed(level); }
  void sum_normal_equations(const LevelFactors<T>& factors, std::size_t level,
                            const BandVisitor& visit);
  // Over the known cells. Empty if the fit is too close for that to be had by subtraction.
  [[nodiscard]] std::optional<double> squared_errors(const LevelFactors<T>& factors);

 private:
  // A slice that is mostly gaps sums its known cells, since a subtraction would cancel.
  enum Summed : std::uint8_t { kGaps, kKnown };

  struct Slices {
    std::vector<std::uint8_t> summed;
    SliceOrder cells;
  };

  void find_gaps(const std::vector<std::uint8_t>& is_known);
  const Slices& slices_of(std::size_t level);
  // Of a slice with no gaps, but for the right side. Past the last level, it is the whole array.
  [[nodiscard]] std::vector<double> whole_equations(const LevelFactors<T>& factors,
                                                    std::size_t level) const;
  [[nodiscard]] Matrix<T> right_sides(const LevelFactors<T>& factors, std::size_t level);

  const Bitif& known_;
  double scale_;
  int threads_;
  NormalEquations layout_;
  Shape rows_;  // Of each level.
  Buffer<T> cells_;
  DenseProducts<T> products_;
  double squared_norm_ = 0;
  Bitif gaps_;
  std::vector<std::optional<Slices>> slices_;
  std::size_t last_level_ = 0;
};

}  // namespace modeweave::detail
