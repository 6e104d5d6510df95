// Dense or sparse slices, scaled to a norm of 1, and their products with factors.
#pragma once

#include "dense/factors.hpp"
#include "modeweave/parafac2.hpp"

namespace modeweave::detail {

class ScaledSlices {
 public:
  // It refuses impossible ones. It copies only those with gaps.
  ScaledSlices(std::vector<Slice> slices, int threads);
  ScaledSlices(ScaledSlices&&) = default;

  // Their rows and columns are few, but their cross products are nearly these slices', within the
  // span of the basis. They have the same scale, and count what they lack as error.
  [[nodiscard]] ScaledSlices compressed(const Factor& basis) const;

  [[nodiscard]] std::size_t count() const { return slices_.size(); }
  [[nodiscard]] std::size_t rows(std::size_t k) const { return slices_[k].rows; }
  [[nodiscard]] std::size_t cols() const { return slices_[0].cols; }
  [[nodiscard]] double stored_cells() const;
  // That of the known cells, before they were scaled.
  [[nodiscard]] double norm() const { return norm_; }
  [[nodiscard]] double known_squares(std::size_t k) const { return squares_[k]; }

  [[nodiscard]] std::size_t gaps() const { return gap_starts_.back(); }
  // One row, with a number for each gap.
  [[nodiscard]] Factor column_means_at_gaps() const;
  // The same, from a model whose slice k is left[k] times the transpose of `right`.
  [[nodiscard]] Factor model_at_gaps(const std::vector<Factor>& left, const Factor& right) const;
  [[nodiscard]] double squares_at_gaps(const Factor& filling, std::size_t k) const;
  // The products below see these values in the gaps.
  void fill(const Factor& filling);

  // Runs body(k, slice k times the factor) for each slice, on several threads if that pays.
  void for_each_product(const Factor& factor,
                        const std::function<void(std::size_t, Factor)>& body) const;
  // The sum of each slice's transpose, times its own factor.
  [[nodiscard]] Factor summed_products(const std::vector<Factor>& left) const;

 private:
  struct Gap {
    std::size_t place;  // Among the slice's values.
    std::uint32_t row;
    std::uint32_t col;
  };

  ScaledSlices() = default;
  void find_gaps(std::size_t k);
  [[nodiscard]] int threads_for(std::size_t rank) const;

  std::vector<Slice> slices_;
  std::vector<Factor> owned_;  // The values that are not the caller's.
  std::vector<Gap> gaps_;
  std::vector<std::size_t> gap_starts_ = {0};
  std::vector<double> squares_;
  double norm_ = 1;
  int threads_ = 1;
};

// Runs body(place, row, column) for each of a slice's stored cells.
template <class Body>
void for_each_cell(const Slice& slice, const Body& body) {
  for (std::size_t i = 0; i < slice.rows; ++i) {
    if (slice.row_starts.empty()) {
      for (std::size_t j = 0; j < slice.cols; ++j) body(i * slice.cols + j, i, j);
      continue;
    }
    const auto end = static_cast<std::size_t>(slice.row_starts[i + 1]);
    for (auto place = static_cast<std::size_t>(slice.row_starts[i]); place < end; ++place)
      body(place, i, static_cast<std::size_t>(slice.columns[place]));
  }
}

}  // namespace modeweave::detail
