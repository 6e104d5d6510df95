#pragma once

#include <vector>

#include "modeweave/matrix.hpp"

namespace modeweave::detail::fpga {

// Deals a mode's slices, busiest first, to stripes that each fit on chip, so that the stripes get
// equal rows and equal nonzeros. Empty slices get no row.
class Numbering {
 public:
  struct Place {
    std::uint32_t stripe, row;
  };

  // A slice with more than `most` nonzeros gets several rows. The stripes number a multiple of
  // `multiple`, though some may be empty.
  Numbering(const std::vector<std::uint64_t>& counts, std::uint64_t most, std::size_t tile_rows,
            std::size_t multiple);

  // A slice's nonzeros take turns among its rows.
  [[nodiscard]] Place place(Index index, std::uint64_t turn = 0) const {
    return places_[first_[index] + turn % (first_[index + std::size_t{1}] - first_[index])];
  }

  // For each stripe, the index of each row.
  std::vector<std::vector<Index>> stripes;

 private:
  std::vector<std::size_t> first_ = {0};
  std::vector<Place> places_;
};

}  // namespace modeweave::detail::fpga
