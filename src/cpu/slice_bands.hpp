// Walks a level's nonzeros slice by slice, a band of rows at a time.
#pragma once

#include "kernels/slice_backend.hpp"

namespace modeweave::detail {

inline constexpr std::size_t kSlicePiece = 64;

// Up to kSlicePiece nonzeros of one slice, in stored order.
struct SlicePiece {
  const Index* rows[kMaxOrder - 1];  // One array for each other level.
  const double* values;
  std::size_t count;
};

struct SliceWork {
  std::size_t row_size;
  std::size_t scratch_size;
  std::function<void(const SlicePiece& piece, double* scratch, double* sums)> add;
};

// Each band starts from zeros, and is visited once all its nonzeros have been added.
void sum_slice_bands(const Bitif& tensor, double scale, std::size_t level, const SliceWork& work,
                     std::size_t slots, int threads, const BandVisitor& visit);

}  // namespace modeweave::detail
