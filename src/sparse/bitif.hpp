// A whole Bit-IF tensor: its levels and its blocks.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "modeweave/sparse_tensor.hpp"
#include "sparse/block_reader.hpp"
#include "sparse/block_writer.hpp"

namespace modeweave::detail {

// Read-only bytes on the heap or in a mapped file, with kBlockOverread readable bytes after them.
struct SharedBytes {
  std::shared_ptr<const std::byte> data;
  std::size_t size = 0;
  bool mapped = false;

  // `fill` gets room for `size` bytes and the spare ones.
  template <class Fill>
  static SharedBytes make(std::size_t size, const Fill& fill) {
    auto owner = std::make_shared<Buffer<std::byte>>(size + kBlockOverread);
    std::memset(owner->data() + size, 0, kBlockOverread);
    fill(owner->data());
    return {{owner, owner->data()}, size};
  }
};

// A mode as the blocks see it. They hold rows, which may be a renumbering of the mode's indices.
// The rows are cut into stripes, and no block crosses from one stripe into another.
struct Level {
  std::size_t mode = 0;
  Index dimension = 0;
  // Where each stripe begins, and then the number of rows.
  std::vector<Index> stripe_starts;
  // Each row's index, in fields of index_width() bits. Empty if rows are indices.
  SharedBytes numbering;

  // One stripe, numbered as the user did.
  static Level whole(std::size_t mode, Index dimension) {
    return {mode, dimension, {0, dimension}, {}};
  }

  [[nodiscard]] Index rows() const { return stripe_starts.back(); }
  [[nodiscard]] std::size_t stripes() const { return stripe_starts.size() - 1; }
  [[nodiscard]] Index stripe_rows(std::size_t stripe) const {
    return stripe_starts[stripe + 1] - stripe_starts[stripe];
  }
  [[nodiscard]] std::size_t stripe_of(Index row) const;
  [[nodiscard]] unsigned index_width() const { return std::max(1U, bits_for(dimension)); }
  [[nodiscard]] Index index_of(std::size_t row) const {
    if (numbering.size == 0) return static_cast<Index>(row);
    return read_field(numbering.data.get(), row, index_width());
  }
  // Each row's, or none if rows are indices.
  [[nodiscard]] Buffer<Index> indices() const;
};

struct Bitif {
  Shape shape;
  DType dtype = DType::float64;
  Traversal traversal = Traversal::lexicographic;
  std::vector<Level> levels;
  std::uint64_t nnz = 0;
  // Where each block begins in `stream`, and then the stream's size.
  std::vector<std::uint64_t> offsets = {0};
  SharedBytes stream;
  // The labels of a .bitif file, which C++ carries without reading.
  std::string labels;
  // The CUDA back end's copy, if it has one, and that copy's card.
  std::shared_ptr<const void> resident;
  int card = 0;

  [[nodiscard]] std::size_t order() const { return levels.size(); }
  [[nodiscard]] std::size_t blocks() const { return offsets.size() - 1; }
  [[nodiscard]] const std::byte* block_data(std::size_t block) const {
    return stream.data.get() + offsets[block];
  }
  [[nodiscard]] BlockReader block(std::size_t block) const { return {block_data(block), order()}; }
  [[nodiscard]] std::size_t level_of(std::size_t mode) const;
  [[nodiscard]] std::uint64_t nbytes() const;
  [[nodiscard]] std::uint64_t value_bytes() const;

  // A tiled tensor with no blocks yet, whose levels are those of the other modes.
  [[nodiscard]] Bitif without(std::span<const std::size_t> modes, DType precision) const;

  // Adds a run to the offsets and nnz, but not to the stream.
  void count_blocks(const BlockRun& run);
  // Joins runs of blocks into the stream, emptying them.
  void set_blocks(std::span<BlockRun> runs, int threads);
  // A block's nonzeros as the user gave them: one array of indices a mode.
  void read_entries(std::size_t block, Batch& batch) const;
  // The number of nonzeros before each block, and then nnz.
  [[nodiscard]] std::vector<std::uint64_t> entry_offsets() const;

  static const Bitif& of(const SparseTensor& x) { return *x.storage_; }
  static SparseTensor wrap(Bitif storage);
};

}  // namespace modeweave::detail
