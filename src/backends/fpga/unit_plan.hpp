#pragma once

#include <vector>

#include "backends/fpga/image.hpp"
#include "modeweave/matrix.hpp"

namespace modeweave::detail::fpga {

struct FactorRow {
  static constexpr std::uint32_t kOnes = UINT32_MAX;  // In place of a mode.

  std::uint32_t mode = kOnes;
  Index index = 0;
};

// One unit's nonzeros, in order of their output rows.
struct UnitWork {
  struct Side {
    std::vector<FactorRow> rows;
    std::vector<std::uint32_t> uses;      // Of each of those.
    std::vector<std::uint32_t> operands;  // `links` of those for each nonzero.
  };

  std::size_t links = 1;
  std::vector<Index> outputs;
  std::vector<std::uint32_t> values;
  Side sides[2];
};

struct UnitPlan {
  // The fetches' addresses count from the first of `rows`.
  std::vector<std::uint32_t> fetches, records, values;
  std::vector<FactorRow> rows;
  // The output row that each sum adds to. A slice may have several.
  std::vector<Index> sum_rows;
  std::size_t tiles = 0;
};

UnitPlan plan_unit(const UnitWork& work, const Geometry& geometry);

}  // namespace modeweave::detail::fpga
