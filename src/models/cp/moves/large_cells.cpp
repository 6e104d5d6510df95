#include "models/cp/moves/large_cells.hpp"

#include <cmath>

namespace modeweave::detail {
namespace {

// Ties go by place, so that any number of processes keeps the same cells.
void keep_largest(std::vector<LargeCell>& cells, std::size_t count) {
  std::ranges::sort(cells, {}, [](const LargeCell& cell) {
    return std::pair(-std::abs(cell.value), cell.coords);
  });
  cells.resize(std::min(cells.size(), count));
}

}  // namespace

std::vector<LargeCell> large_cells(const Fit& fit, double least) {
  const Bitif& tensor = *fit.cells;
  const std::size_t count = 8 * fit.rank;
  std::vector<LargeCell> cells;
  Batch entries;
  for (std::size_t number = 0; number < tensor.blocks(); ++number) {
    const BlockReader block = tensor.block(number);
    const BlockHeader header = block.header();
    const bool is_bounded = header.value_kind == ValueKind::integer;
    if (is_bounded &&
        std::abs(double(header.value_base)) + std::ldexp(1, header.value_width) < least)
      continue;
    tensor.read_entries(number, entries);
    for (std::size_t i = 0; i < entries.count; ++i) {
      if (std::abs(entries.value[i]) < least) continue;
      LargeCell& cell = cells.emplace_back(LargeCell{entries.value[i], {}});
      for (std::size_t mode = 0; mode < tensor.order(); ++mode)
        cell.coords[mode] = entries.index[mode][i];
    }
    if (cells.size() < 2 * count) continue;
    keep_largest(cells, count);
    least = std::abs(cells.back().value);
  }
  const Buffer<LargeCell> all = fit.team.gather<LargeCell>(cells);
  cells.assign(all.begin(), all.end());
  keep_largest(cells, count);
  return cells;
}

bool move_to_large_cells(CpParameters& model, Pruning pruning, std::vector<LargeCell> cells,
                         bool nonnegative) {
  const std::size_t order = model.factors.size();
  for (LargeCell& cell : cells) {
    for (std::size_t r = 0; r < model.weights.size(); ++r) {
      double term = model.weights[r];
      for (std::size_t mode = 0; mode < order; ++mode)
        term *= model.factors[mode](cell.coords[mode], r);
      cell.value -= term;
    }
  }
  keep_largest(cells, cells.size());
  std::vector<LargeCell> taken;
  for (const LargeCell& cell : cells) {
    const auto [r, loss] = pruning.cheapest();
    if (std::abs(cell.value) <= loss) break;
    // One component will grow to cover a whole fiber.
    const auto shares_fiber = [&](const LargeCell& other) {
      return std::inner_product(cell.coords.begin(), cell.coords.end(), other.coords.begin(), 0,
                                std::plus{}, std::not_equal_to{}) <= 1;
    };
    if (std::ranges::any_of(taken, shares_fiber) || (nonnegative && cell.value < 0)) continue;
    taken.push_back(cell);
    pruning.drop(r);
    model.weights[r] = std::abs(cell.value);
    for (std::size_t mode = 0; mode < order; ++mode) {
      Matrix<double>& factor = model.factors[mode];
      for (std::size_t i = 0; i < factor.rows(); ++i) factor(i, r) = 0;
      factor(cell.coords[mode], r) = mode == 0 ? std::copysign(1.0, cell.value) : 1;
    }
  }
  return !taken.empty();
}

}  // namespace modeweave::detail
