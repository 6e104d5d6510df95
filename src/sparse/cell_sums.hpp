// Adds up a stream of entries by cell, so that memory follows the distinct cells and not the
// stream.
#pragma once

#include "sparse/entries.hpp"
#include "sparse/hash_index.hpp"

namespace modeweave::detail {

// Until the stream ends, a mode's labels are not all known, so cells go by provisional codes.
// Looking a cell up takes far longer than keeping its entry, so that starts only once a sample of
// the cells shows that a third of the entries are repeats.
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
  // Wide enough that values whose mean is finite do not overflow.
  struct Mean {
    long double sum;
    std::uint64_t count;
  };

  // Entries are looked up in groups, so that the waits for memory overlap.
  static constexpr std::size_t kGroup = 32;

  [[nodiscard]] std::uint32_t hash_of(const Index* key) const;
  [[nodiscard]] std::size_t cell_bytes() const;
  // Each gives the entry's place, which is new if it equals the earlier `size`.
  std::size_t append(const Index* key);
  std::size_t find_or_append(const Index* key, std::uint32_t hash);
  void add_at(std::size_t place, double value);
  void add_at(std::size_t place, const Mean& more);
  void prefetch(std::span<const std::uint32_t> hashes) const;
  void sample(std::uint32_t hash);
  void store_ones();
  void merge_repeats();
  void read(std::uint64_t first, Batch& batch) const override;

  std::size_t order_;
  bool averages_;
  bool merges_ = false;
  HashIndex index_;      // Of all the cells if it merges, and until then of the sample.
  Buffer<Index> keys_;   // Entry by entry.
  Buffer<double> sums_;  // Entries past its end count 1.
  Buffer<Mean> means_;
};

}  // namespace modeweave::detail
