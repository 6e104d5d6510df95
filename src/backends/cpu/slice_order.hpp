// A compact copy of a tensor's cells, slice after slice of one level. A slice's sums then stay in
// the first cache until they are complete, which pays when they are large and are made many times.
#pragma once

#include "backends/cpu/slice_bands.hpp"

namespace modeweave::detail {

class SliceOrder {
 public:
  // The tensors have the same rows. Each row has the cells of the one that `tensor_of_row` names,
  // or of the first if that is empty.
  SliceOrder(std::span<const Bitif* const> tensors, const std::vector<std::uint8_t>& tensor_of_row,
             std::size_t level, int threads);

  // As sum_slice_bands.
  void sum(double scale, const SliceWork& work, const BandVisitor& visit) const;

 private:
  // Whole slices. Their blocks leave out the slices' own level.
  struct Range {
    Index first_row;
    Index end_row;
    BlockRun cells;
  };

  void cut_ranges();
  void sum_range(const Range& range, std::size_t slot, double scale, const SliceWork& work,
                 const BandVisitor& visit) const;

  std::size_t others_;
  int threads_;
  std::vector<std::uint64_t> row_starts_;
  std::vector<Range> ranges_;
};

std::vector<std::uint64_t> cells_in_each_row(const Bitif& tensor, std::size_t level);

}  // namespace modeweave::detail
