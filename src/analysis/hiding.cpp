// A gap is a cell, or a run of them along each axis on which gaps clump. Copies of whole gaps are
// moved to random places, and hide the known cells that they land on.
#include <algorithm>

#include "analysis/gappy_array.hpp"
#include "core/random.hpp"

namespace modeweave::detail {
namespace {

constexpr double kHiddenShare = 0.1;
constexpr std::size_t kMostRounds = 200;

// Whether a gap's neighbour is a gap much more often than chance would have it.
bool gaps_clump(const GappyArray& x, const std::vector<bool>& is_wanted, std::size_t axis,
                double gap_share) {
  constexpr double kLeastCorrelation = 0.3;
  const std::size_t step = x.stride(axis);
  double gaps = 0;
  double pairs = 0;
  x.for_each_fiber(axis, [&](std::size_t first) {
    for (std::size_t cell = first; cell + step < first + x.shape[axis] * step; cell += step) {
      gaps += is_wanted[cell] ? 1 : 0;
      pairs += is_wanted[cell] && is_wanted[cell + step] ? 1 : 0;
    }
  });
  return pairs - gap_share * gaps > kLeastCorrelation * (1 - gap_share) * gaps;
}

// For each cell that is a gap, the first cell of the whole gap.
std::vector<std::size_t> gap_corners(const GappyArray& x, const std::vector<bool>& is_wanted,
                                     double gap_share, bool are_single) {
  std::vector<std::size_t> corners = natural_order(x.cells.size());
  for (std::size_t axis = 0; !are_single && axis < x.shape.size(); ++axis) {
    if (!gaps_clump(x, is_wanted, axis, gap_share)) continue;
    x.for_each_fiber(axis, [&, step = x.stride(axis)](std::size_t first) {
      for (std::size_t i = 1, cell = first + step; i < x.shape[axis]; ++i, cell += step) {
        if (is_wanted[cell] && is_wanted[cell - step]) corners[cell] = corners[cell - step];
      }
    });
  }
  return corners;
}

HiddenCells under_moved_gaps(const GappyArray& x, const std::vector<bool>& is_wanted,
                             std::uint64_t seed, bool are_single) {
  const auto gaps = static_cast<double>(std::ranges::count(is_wanted, true));
  const auto known = static_cast<double>(x.cells.size() - x.gaps());
  const double gap_share = gaps / (gaps + known);
  const std::vector<std::size_t> corners = gap_corners(x, is_wanted, gap_share, are_single);
  std::vector<std::size_t> sources;
  for (std::size_t cell = 0; cell < x.cells.size(); ++cell) {
    if (is_wanted[cell]) sources.push_back(cell);
  }
  std::vector<bool> is_hidden(x.cells.size());
  HiddenCells hidden;
  for (std::size_t round = 0; round < kMostRounds; ++round) {
    const double wanted = kHiddenShare * known - static_cast<double>(hidden.cells.size());
    if (wanted < 0.1 * kHiddenShare * known) break;
    seed = mix(seed);
    for (const std::size_t cell : sources) {
      std::uint64_t draw = mix(seed + corners[cell]);
      if (uniform(draw) * gaps * (1 - gap_share) > wanted) continue;
      std::size_t moved = 0;
      for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
        draw = mix(draw + 1);
        moved =
            moved * x.shape[axis] + (x.index(cell, axis) + draw % x.shape[axis]) % x.shape[axis];
      }
      if (x.is_gap(moved) || is_hidden[moved]) continue;
      is_hidden[moved] = true;
      hidden.cells.push_back(moved);
      hidden.gaps.push_back(corners[cell] * kMostRounds + round);
    }
  }
  return static_cast<double>(hidden.cells.size()) > known / 2 ? HiddenCells{} : hidden;
}

}  // namespace

HiddenCells cells_to_hide(const GappyArray& x, std::uint64_t seed,
                          std::optional<std::size_t> keep_gaps) {
  std::vector<bool> is_wanted = x.in_empty_fibers(keep_gaps);
  for (std::size_t cell = 0; cell < x.cells.size(); ++cell)
    is_wanted[cell] = x.is_gap(cell) && !is_wanted[cell];
  // A gap may be too large to copy. Then single cells must do.
  constexpr int kTries = 4;
  HiddenCells hidden;
  for (int attempt = 0; attempt <= kTries && hidden.cells.empty(); ++attempt)
    hidden = under_moved_gaps(x, is_wanted, mix(seed) + static_cast<std::uint64_t>(attempt),
                              attempt == kTries);
  return hidden;
}

}  // namespace modeweave::detail
