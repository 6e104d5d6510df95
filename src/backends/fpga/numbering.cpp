#include "backends/fpga/numbering.hpp"

#include <algorithm>

#include "core/shape.hpp"

namespace modeweave::detail::fpga {

Numbering::Numbering(const std::vector<std::uint64_t>& counts, std::uint64_t most,
                     std::size_t tile_rows, std::size_t multiple) {
  struct Piece {
    std::uint64_t nonzeros;
    std::size_t number;
    Index index;
  };
  std::vector<Piece> pieces;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    const std::uint64_t parts = counts[index] == 0 ? 0 : (counts[index] - 1) / most + 1;
    for (std::uint64_t part = 0; part < parts; ++part) {
      pieces.push_back(
          {(counts[index] + parts - 1 - part) / parts, pieces.size(), static_cast<Index>(index)});
    }
    first_.push_back(pieces.size());
  }
  std::ranges::stable_sort(pieces, std::greater(), &Piece::nonzeros);
  places_.resize(pieces.size());
  stripes.resize(round_up(std::max<std::size_t>(1, ceil_div(pieces.size(), tile_rows)), multiple));
  for (std::size_t rank = 0; rank < pieces.size(); ++rank) {
    const std::size_t row = rank / stripes.size();
    const std::size_t seat = rank % stripes.size();
    // Back and forth, so that no stripe always gets the larger of a round.
    const std::size_t stripe = row % 2 == 0 ? seat : stripes.size() - 1 - seat;
    stripes[stripe].push_back(pieces[rank].index);
    places_[pieces[rank].number] = {static_cast<std::uint32_t>(stripe),
                                    static_cast<std::uint32_t>(row)};
  }
}

}  // namespace modeweave::detail::fpga
