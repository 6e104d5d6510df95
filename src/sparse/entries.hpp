// Nonzeros before they are encoded. The builder reads them a batch at a time, so no source is
// copied whole.
#pragma once

#include <cstdint>

#include "modeweave/sparse_tensor.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

class EntrySource {
 public:
  virtual ~EntrySource() = default;

  // Fills `batch` with the batch.count entries from `first` on, one index array a mode. Throws
  // EntryError for an index outside the shape or a value that is not finite. Thread-safe.
  virtual void read(std::uint64_t first, Batch& batch) const = 0;
  // The entries [begin, end) will not be read again, so the source may free their memory. Threads
  // may call this on separate ranges.
  virtual void forget(std::uint64_t /*begin*/, std::uint64_t /*end*/) {}

  // Calls body(first, batch) on each batch of the entries [begin, end), while it returns true.
  template <class Body>
  bool scan(std::uint64_t begin, std::uint64_t end, const Body& body) const {
    Batch batch;
    for (std::uint64_t first = begin; first < end; first += kBlockCapacity) {
      batch.count = std::min<std::uint64_t>(kBlockCapacity, end - first);
      read(first, batch);
      if (!body(first, batch)) return false;
    }
    return true;
  }

  Shape shape;
  std::uint64_t size = 0;
  DType dtype = DType::float64;
};

// Entries that a task takes at once. Fixed, so that the encoding does not depend on the threads.
inline constexpr std::size_t kEntryGrain = 32 * kBlockCapacity;

// Reads one column of coordinates, throwing EntryError for an index outside the dimension.
template <class Stored>
void read_indices(MatrixView<Stored> coords, std::size_t mode, Index dimension, std::uint64_t first,
                  std::size_t count, Index* out);

// Throws EntryError for the first value that is not finite.
void check_values(std::uint64_t first, const Batch& batch);

// A caller's arrays.
class ArraySource final : public EntrySource {
 public:
  // An empty `given_shape` is found from the coordinates.
  ArraySource(const Coordinates& coords, const Values& values, const Shape& given_shape,
              int threads);
  void read(std::uint64_t first, Batch& batch) const override;

 private:
  Coordinates coords_;
  Values values_;
};

// An encoded tensor, to encode again in another traversal.
class BitifSource final : public EntrySource {
 public:
  explicit BitifSource(const Bitif& tensor);
  void read(std::uint64_t first, Batch& batch) const override;

 private:
  const Bitif& tensor_;
  std::vector<std::uint64_t> starts_;
};

}  // namespace modeweave::detail
