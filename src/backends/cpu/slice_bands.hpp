// Walks a level's nonzeros slice by slice, a band of rows at a time.
#pragma once

#include <functional>

#include "sparse/padded_rows.hpp"

namespace modeweave::detail {

inline constexpr std::size_t kSlicePiece = 64;

// Up to kSlicePiece nonzeros of one slice, in stored order.
struct SlicePiece {
  const Index* rows[kMaxOrder - 1];  // One array for each other level.
  const double* values;
  std::size_t count;
  std::size_t own_row;
  std::size_t following;  // How many later nonzeros' rows may be read too, to fetch them early.
};

struct SliceWork {
  std::size_t row_size;
  std::size_t scratch_bytes;
  std::function<void(const SlicePiece& piece, void* scratch, double* sums)> add;
};

struct SliceBand {
  // Below band_slots(). Bands of one slot come one after another, in a fixed order.
  std::size_t slot;
  std::size_t first_row;
  Rows<double> sums;
};
using BandVisitor = std::function<void(const SliceBand&)>;

inline std::size_t band_slots(int threads) {
  return threads == 1 ? 1 : 3 * static_cast<std::size_t>(threads);
}

// Each band starts from zeros, and is visited once all its nonzeros have been added.
void sum_slice_bands(const Bitif& tensor, double scale, std::size_t level, const SliceWork& work,
                     int threads, const BandVisitor& visit);

}  // namespace modeweave::detail
