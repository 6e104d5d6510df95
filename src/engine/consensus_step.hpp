// The cell-by-cell steps by which several rearranged copies of an array come to agree, which every
// back end runs as they stand.
#pragma once

#include <cstddef>

#include "core/host_device.hpp"

namespace modeweave::detail {

struct ConsensusStep {
  enum class Phase {
    gather,   // Fills one copy's `cells`, which are then shrunk.
    scatter,  // Adds its shrunk `cells` to the `local_estimates`.
    merge     // Sets the gaps of `current` from those. `cells` are the data, with NaN in the gaps.
  };

  Phase phase;
  bool is_first;  // Then the dual, or the local estimates, hold nothing yet.
  std::size_t count;
  double factor;  // By which the dual decays, or the local estimates are divided.
  double *cells, *current, *local_estimates, *dual;
  const double* sources;  // Where each cell of the copy is in the array.

  MODEWEAVE_SHARED void apply(std::size_t i) const {
    if (phase == Phase::merge) {
      current[i] = std::isnan(cells[i]) ? local_estimates[i] / factor : cells[i];
      return;
    }
    const auto source = static_cast<std::ptrdiff_t>(sources[i]);
    if (phase == Phase::gather) {
      dual[i] = is_first ? 0 : (dual[i] - current[source]) * factor;
      cells[i] = current[source] - dual[i];
    } else {
      dual[i] += cells[i];
      local_estimates[source] = (is_first ? 0 : local_estimates[source]) + dual[i];
    }
  }
};

}  // namespace modeweave::detail
