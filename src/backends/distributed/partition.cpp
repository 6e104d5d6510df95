#include "backends/distributed/partition.hpp"

#include <algorithm>
#include <cmath>
#include <queue>

#include "core/random.hpp"
#include "sparse/select.hpp"

namespace modeweave::detail {
namespace {

using Grid = std::vector<std::size_t>;

constexpr Index kBuckets = 1 << 16;
// The busiest process may have this much over the mean.
constexpr double kBalanced = 1.07;
constexpr std::size_t kGridsTried = 8;

void list_grids(std::size_t parts, const Grid& most_layers, Grid& grid, std::vector<Grid>& grids) {
  if (grid.size() == most_layers.size()) {
    if (parts == 1) grids.push_back(grid);
    return;
  }
  for (std::size_t layers = std::min(parts, most_layers[grid.size()]); layers >= 1; --layers) {
    if (parts % layers != 0) continue;
    grid.push_back(layers);
    list_grids(parts / layers, most_layers, grid, grids);
    grid.pop_back();
  }
}

// The rows that processes would touch, if each bucket's nonzeros fell at random within its layer.
double expected_rows(const std::vector<double>& loads, Index dimension, std::size_t sharers) {
  const double indices = static_cast<double>(dimension) / static_cast<double>(loads.size());
  const double places = indices * static_cast<double>(sharers);
  double rows = 0;
  for (const double load : loads) rows -= places * std::expm1(-load / places);
  return rows;
}

// Least traffic first. A layer holds whole buckets, so a heavy one limits its mode's layers.
std::vector<Grid> promising_grids(const std::vector<std::vector<double>>& loads, const Shape& shape,
                                  std::size_t parts, double nnz) {
  Grid most_layers;
  std::vector<std::vector<double>> rows_by_layers(shape.size(), std::vector<double>(parts + 1));
  for (std::size_t mode = 0; mode < shape.size(); ++mode) {
    const double heaviest = std::max(std::ranges::max(loads[mode]), 1.0);
    most_layers.push_back(static_cast<std::size_t>(kBalanced * nnz / heaviest));
    for (std::size_t layers = 1; layers <= parts; ++layers) {
      if (parts % layers == 0)
        rows_by_layers[mode][layers] = expected_rows(loads[mode], shape[mode], parts / layers);
    }
  }
  std::vector<Grid> grids;
  Grid grid;
  list_grids(parts, most_layers, grid, grids);
  std::ranges::stable_sort(grids, {}, [&](const Grid& candidate) {
    double rows = 0;
    for (std::size_t mode = 0; mode < shape.size(); ++mode)
      rows += rows_by_layers[mode][candidate[mode]];
    return rows;
  });
  grids.resize(std::min(grids.size(), kGridsTried));
  return grids;
}

}  // namespace

Partition::Partition(const EntrySource& source, std::size_t parts, Team& team)
    : shape_(source.shape), parts_(parts) {
  std::vector<Loads> loads;
  for (const Index dimension : shape_) loads.emplace_back(std::min(dimension, kBuckets));
  source.scan(0, source.size, [&](std::uint64_t, const Batch& entries) {
    for (std::size_t mode = 0; mode < shape_.size(); ++mode) {
      for (std::size_t i = 0; i < entries.count; ++i)
        ++loads[mode][bucket_of(mode, entries.index[mode][i])];
    }
    return true;
  });
  for (Loads& of_mode : loads) team.sum(of_mode);
  const double nnz = team.sum(static_cast<double>(source.size));
  for (const Grid& grid : promising_grids(loads, shape_, parts, nnz)) {
    deal(grid, loads);
    if (busiest(source, team) <= kBalanced * nnz / static_cast<double>(parts)) return;
  }
  grid_.clear();
}

Index Partition::bucket_of(std::size_t mode, Index index) const {
  return shape_[mode] <= kBuckets ? index : static_cast<Index>(mix(mix(mode) + index) % kBuckets);
}

// The heaviest bucket that is left goes to the lightest layer.
void Partition::deal(const Grid& grid, const std::vector<Loads>& bucket_loads) {
  grid_ = grid;
  offsets_.clear();
  std::size_t stride = 1;
  for (std::size_t mode = 0; mode < grid.size(); stride *= grid[mode++]) {
    const Loads& loads = bucket_loads[mode];
    std::vector<std::size_t> buckets = natural_order(loads.size());
    // Ties fall differently in each mode, lest modes that are alike get the same layers.
    std::ranges::sort(buckets, std::greater{}, [&](std::size_t bucket) {
      return std::pair(loads[bucket], mix(mix(mode) + bucket));
    });
    std::priority_queue<std::pair<double, std::size_t>> room;
    for (std::size_t layer = 0; layer < grid[mode]; ++layer) room.emplace(0, layer);
    std::vector<Index>& offsets = offsets_.emplace_back(loads.size());
    for (const std::size_t bucket : buckets) {
      const auto [left, layer] = room.top();
      room.pop();
      room.emplace(left - loads[bucket], layer);
      offsets[bucket] = static_cast<Index>(layer * stride);
    }
  }
}

double Partition::busiest(const EntrySource& source, Team& team) const {
  Loads loads(parts_);
  source.scan(0, source.size, [&](std::uint64_t, const Batch& entries) {
    Index parts[kBlockCapacity];
    owners(entries, parts);
    for (std::size_t i = 0; i < entries.count; ++i) ++loads[parts[i]];
    return true;
  });
  team.sum(loads);
  return std::ranges::max(loads);
}

void Partition::owners(const Batch& entries, Index* out) const {
  for (std::size_t i = 0; i < entries.count; ++i)
    out[i] =
        grid_.empty() ? static_cast<Index>(cell_hash(entries, shape_.size(), i, 0) % parts_) : 0;
  for (std::size_t mode = 0; mode < grid_.size(); ++mode) {
    for (std::size_t i = 0; grid_[mode] > 1 && i < entries.count; ++i)
      out[i] += offsets_[mode][bucket_of(mode, entries.index[mode][i])];
  }
}

}  // namespace modeweave::detail
