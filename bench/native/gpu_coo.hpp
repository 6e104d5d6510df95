#pragma once

#include <cstddef>
#include <cstdint>

namespace modeweave::bench {

// On the device, for orders 3 to 5 and ranks up to 32. Index array 0 is the target mode's, and is
// sorted.
struct CooPass {
  std::size_t order, nnz, rows;
  unsigned rank_bits;
  const std::uint32_t* indices[5];
  const double* factors[5];
  const double* values;
  double* out;
};

// Queues the work.
void coo_mttkrp(const CooPass& pass);

}  // namespace modeweave::bench
