// Fifteen fits of one model at once, one in each lane of a vector: for each of three transforms,
// four that each leave out a fold of the cells, and one of them all. So the cross-validation costs
// no further pass over the cells.
#pragma once

#include <array>
#include <cmath>

#include "modeweave/complete.hpp"

namespace modeweave::detail {

inline constexpr std::size_t kFolds = 4;
inline constexpr std::size_t kTransforms = 3;
inline constexpr std::size_t kFitLanes = 16;
// In a cell's residuals, this spare lane has its fold.
inline constexpr std::size_t kFoldLane = 15;

// Fold kFolds leaves nothing out.
constexpr std::size_t lane_of(std::size_t transform, std::size_t fold) {
  return transform * (kFolds + 1) + fold;
}

// In a struct, it has one size and alignment under every instruction set.
struct alignas(64) ByFit {
  using Vector [[gnu::vector_size(4 * kFitLanes)]] = float;
  Vector v;
};

inline double transformed(std::size_t transform, double value) {
  if (transform == 1) return std::copysign(std::sqrt(std::abs(value)), value);
  return transform == 0 ? value : std::asinh(value);
}

inline double untransformed(std::size_t transform, double value) {
  if (transform == 1) return value * std::abs(value);
  if (transform == 0) return value;
  const double grown = std::exp(std::min(std::abs(value), 700.0));
  return std::copysign(grown - 1 / grown, value) / 2;
}

// The cells, sorted by the labels that they have in some modes.
struct CellGroups {
  std::vector<std::uint64_t> keys;  // They ascend.
  std::vector<std::uint32_t> starts;
  Buffer<std::uint32_t> cells;

  [[nodiscard]] std::size_t count() const { return starts.size() - 1; }
};

// A group for every index, even one with no cell.
CellGroups by_label(const Matrix<Index>& coords, std::size_t mode, std::size_t size);
// From the groups of the second mode.
CellGroups by_pair(const Matrix<Index>& coords, std::size_t first, std::size_t size,
                   std::size_t second, const CellGroups& of_second);

// A normal prior for the numbers of one effect or one column, in each lane.
struct LanePrior {
  ByFit mean;
  ByFit variance;
};

struct Effect {
  CellGroups groups;
  Buffer<ByFit> values;
  LanePrior prior;
  ByFit freedom;  // The degrees of freedom that it has used.
};

// One mode's column of one component.
struct LaneColumn {
  struct Row {
    ByFit mean;
    ByFit square;  // Its expectation.
  };
  Buffer<Row> rows;
  LanePrior prior;
  ByFit freedom;
};

class LaneFits {
 public:
  // The targets have a mean of 0 and a variance of 1 in each lane.
  LaneFits(const Matrix<Index>& coords, const Shape& shape, Buffer<ByFit> targets, int threads);

  void add_pair_effects();
  void add_component(std::uint64_t seed);
  // It also updates the noise.
  void sweep_effects();
  // A new component does not yet learn its prior or its variances, which would take it for noise.
  void sweep_component(std::size_t component, bool learns = true);

  Buffer<ByFit> residuals;
  // Of each mode, and then of each pair of modes. A pair that never recurs has no groups.
  std::vector<Effect> effects;
  std::vector<std::vector<LaneColumn>> components;

 private:
  void add_effect(CellGroups groups);
  void update_effect(Effect& effect);
  void update_column(std::vector<LaneColumn>& component, std::size_t mode, bool learns);
  void update_noise();

  const Matrix<Index>& coords_;
  const Shape& shape_;
  int threads_;
  ByFit noise_{ByFit::Vector{} + 1};
};

}  // namespace modeweave::detail
