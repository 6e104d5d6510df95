// Adds up a stream of entries by cell, so that memory follows the distinct cells and not the
// stream.
#pragma once

#include "sparse/entries.hpp"

namespace modeweave::detail {

// Until the stream ends, a mode's labels are not all known, so cells go by provisional codes.
class CellSums final : private EntrySource {
 public:
  // Code `first_code + i` stands for index `indices[i]`. Several may stand for the same one.
  struct Numbering {
    std::int32_t first_code;
    std::span<const std::int64_t> indices;
  };

  CellSums(std::size_t order, bool averages);

  // One array of codes a mode. With no values, each entry counts 1.
  void add(const std::vector<std::span<const std::int32_t>>& codes, std::span<const double> values);
  // Leaves this empty.
  Bitif to_tensor(const std::vector<Numbering>& numberings, const Shape& whole_shape,
                  DType precision, BuildOptions options);

 private:
  // The upper half of a cell's hash, and its number from 1. Zero is a free slot.
  struct Slot {
    std::uint32_t hash;
    std::uint32_t cell;
  };
  // Wide enough that values whose mean is finite do not overflow.
  struct Mean {
    long double sum;
    std::uint64_t count;
  };

  [[nodiscard]] std::uint32_t hash_of(const Index* key) const;
  [[nodiscard]] std::size_t home_of(std::uint32_t hash) const;
  // Makes room for `more` cells.
  void reserve(std::size_t more);
  // The cell's number, which is new if it equals the earlier `size`.
  std::size_t find_or_add(const Index* key, std::uint32_t hash);
  void add_to_mean(std::size_t cell, const Mean& more);
  void average();
  void read(std::uint64_t first, Batch& batch) const override;

  std::size_t order_;
  bool averages_;
  Buffer<Slot> slots_;
  Buffer<Index> keys_;  // Cell by cell.
  Buffer<double> sums_;
  Buffer<Mean> means_;
};

}  // namespace modeweave::detail
