// Nonzeros before they are encoded. The builder reads them a batch at a time, so no source is
// copied whole.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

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

std::size_t count_of(const Coordinates& coords);
// Checks cells of a model of this shape, and passes them on in batches, from many threads.
void for_each_batch(const Coordinates& coords, const Shape& shape, int threads,
                    const std::function<void(std::size_t first, const Batch& cells)>& visit);

// For sources that keep consecutive pieces, each with first_entry, entries and forgotten.
template <class Piece>
std::size_t piece_holding(const std::vector<Piece>& pieces, std::uint64_t entry) {
  const auto after = std::ranges::upper_bound(pieces, entry, {}, &Piece::first_entry);
  return static_cast<std::size_t>(after - pieces.begin()) - 1;
}

// Calls visit(piece, skip, taken, done) on each piece that holds some of the entries [begin, end):
// `taken` of them, after `skip` of its own and after `done` in the pieces before it.
template <class Pieces, class Visit>
void visit_pieces(Pieces& pieces, std::uint64_t begin, std::uint64_t end, const Visit& visit) {
  for (std::uint64_t entry = begin; entry < end;) {
    auto& piece = pieces[piece_holding(pieces, entry)];
    const std::size_t taken = std::min(end, piece.first_entry + piece.entries) - entry;
    visit(piece, entry - piece.first_entry, taken, entry - begin);
    entry += taken;
  }
}

template <class Piece, class Free>
void forget_pieces(std::vector<Piece>& pieces, std::uint64_t begin, std::uint64_t end,
                   const Free& free_piece) {
  visit_pieces(pieces, begin, end, [&](Piece& piece, auto, std::size_t taken, auto) {
    if (__atomic_add_fetch(&piece.forgotten, taken, __ATOMIC_ACQ_REL) == piece.entries)
      free_piece(piece);
  });
}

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

// The blocks [begin, end) of an encoded tensor, to encode again.
class BitifSource final : public EntrySource {
 public:
  BitifSource(const Bitif& tensor, std::size_t begin, std::size_t end);
  explicit BitifSource(const Bitif& tensor) : BitifSource(tensor, 0, tensor.blocks()) {}
  void read(std::uint64_t first, Batch& batch) const override;

 private:
  const Bitif& tensor_;
  std::size_t begin_;
  std::vector<std::uint64_t> starts_ = {0};
};

}  // namespace modeweave::detail
