#pragma once

#include "baseline.hpp"

namespace modeweave::bench {

// The kernels' memory accesses alone, from indices that are already decoded, in stored order.
// Threads write to outputs of their own, which are never cleared or added up.
class Limits {
 public:
  Limits(const Bitif& tensor, int threads);

  // Reads a row whenever its index changes, and adds to the output's row when that changes.
  void mttkrp(std::size_t mode);
  // For each nonzero, reads its item of the vector and adds to its fiber's sum.
  void ttv(std::size_t mode);
  // The same with rows.
  void ttm(std::size_t mode);

 private:
  template <class Body>
  void share(std::size_t count, const Body& body);

  const Bitif& tensor_;
  int threads_;
  Rows factors_;
  Rows outputs_;
  Rows fiber_sums_;
  std::vector<std::vector<Index>> changed_rows_;          // By level.
  std::vector<std::vector<std::size_t>> changes_before_;  // By level and block.
  std::vector<std::vector<Index>> rows_;                  // By level and nonzero.
  std::vector<std::vector<Index>> fibers_;                // Numbered as they first appear.
};

}  // namespace modeweave::bench
