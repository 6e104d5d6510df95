#include "io/bitif_file.hpp"

#include <algorithm>
#include <array>

#include "core/errors.hpp"
#include "io/crc32.hpp"
#include "sparse/validate.hpp"

namespace modeweave::detail {
namespace {

constexpr FileKind kBitif = {{'B', 'I', 'T', 'I', 'F', '\r', '\n', '\x1a'}, 1, ".bitif"};
constexpr std::size_t kAlignment = 8;
constexpr std::array<char, kBlockOverread> kZeros = {};
// A traversal's code in the file is its place here.
constexpr std::array kTraversals = {Traversal::lexicographic, Traversal::z, Traversal::hilbert,
                                    Traversal::tiled};

struct TensorRecord {
  std::uint32_t order;
  std::uint16_t float_bits;
  std::uint16_t traversal;
  std::uint64_t nnz;
  std::uint64_t blocks;
  std::uint64_t label_bytes;
};

struct LevelRecord {
  std::uint32_t mode;
  Index dimension;
  std::uint64_t stripes;
  std::uint64_t numbering_bytes;
};

template <class Check>
auto unless_corrupt(const Check& check) {
  try {
    return check();
  } catch (const std::invalid_argument& error) {
    refuse("the file is corrupt: ", error.what());
  }
}

Bitif read_parts(ByteCursor cursor) {
  const auto record = cursor.next<TensorRecord>();
  check_order(record.order);
  if ((record.float_bits != 32 && record.float_bits != 64) ||
      record.traversal >= kTraversals.size() || record.blocks > cursor.remaining()) {
    refuse("its header is impossible");
  }
  Bitif tensor;
  tensor.dtype = record.float_bits == 32 ? DType::float32 : DType::float64;
  tensor.traversal = kTraversals[record.traversal];
  tensor.nnz = record.nnz;
  ModeOrder modes;
  for (const LevelRecord& level : cursor.next<LevelRecord>(record.order)) {
    std::vector<Index> starts = cursor.next<Index>(level.stripes + 1);
    cursor.align(kAlignment);
    tensor.levels.push_back(
        {level.mode, level.dimension, std::move(starts), cursor.take(level.numbering_bytes)});
    cursor.align(kAlignment);
    modes.push_back(level.mode);
  }
  check_mode_order(modes, record.order);
  tensor.shape.resize(record.order);
  for (const Level& level : tensor.levels) tensor.shape[level.mode] = level.dimension;
  const SharedBytes labels = cursor.take(record.label_bytes);
  tensor.labels = bytes_of(labels.data.get(), labels.size);
  cursor.align(kAlignment);
  tensor.offsets = cursor.next<std::uint64_t>(record.blocks + 1);
  tensor.stream = cursor.take(tensor.offsets.back());
  cursor.take(kBlockOverread);
  validate_layout(tensor);
  return tensor;
}

}  // namespace

BitifFile::BitifFile(const SharedBytes& file)
    : cursor_(file), checksum_(read_preamble(kBitif, cursor_).checksum) {}

Bitif BitifFile::open(std::uint32_t body_checksum) const {
  check_checksum(body_checksum, checksum_);
  return unless_corrupt([&] { return read_parts(cursor_); });
}

std::uint64_t BitifFile::check_blocks(const Bitif& tensor, std::size_t begin, std::size_t end,
                                      int threads) {
  return unless_corrupt([&] { return validate_blocks(tensor, begin, end, threads); });
}

void BitifFile::check_count(const Bitif& tensor, std::uint64_t nnz) {
  if (nnz != tensor.nnz)
    refuse("the file is corrupt: the blocks do not hold the stated number of nonzeros");
}

Bitif read_bitif(const SharedBytes& bytes, int threads) {
  const BitifFile file(bytes);
  Bitif tensor = file.open(parallel_crc32(file.body(), threads));
  BitifFile::check_count(tensor, BitifFile::check_blocks(tensor, 0, tensor.blocks(), threads));
  return tensor;
}

void write_bitif(const Bitif& tensor, const ByteSink& sink) {
  const std::string_view stream = bytes_of(tensor.stream.data.get(), tensor.stream.size);
  write_bitif_around(tensor, [&](const ByteSink& out) { out(stream); }, sink);
}

void write_bitif_around(const Bitif& tensor, const ByteSource& stream, const ByteSink& sink) {
  const TensorRecord record{
      static_cast<std::uint32_t>(tensor.order()),
      static_cast<std::uint16_t>(tensor.dtype == DType::float32 ? 32 : 64),
      static_cast<std::uint16_t>(std::ranges::find(kTraversals, tensor.traversal) -
                                 kTraversals.begin()),
      tensor.nnz,
      tensor.blocks(),
      tensor.labels.size()};
  std::vector<LevelRecord> levels;
  for (const Level& level : tensor.levels) {
    levels.push_back({static_cast<std::uint32_t>(level.mode), level.dimension, level.stripes(),
                      level.numbering.size});
  }
  const auto body = [&](const ByteSink& out) {
    const auto pad = [&](std::size_t size) {
      out({kZeros.data(), round_up(size, kAlignment) - size});
    };
    const auto add = [&](std::string_view part) {
      out(part);
      pad(part.size());
    };
    add(bytes_of(&record));
    add(bytes_of(levels.data(), levels.size()));
    for (const Level& level : tensor.levels) {
      add(bytes_of(level.stripe_starts.data(), level.stripe_starts.size()));
      add(bytes_of(level.numbering.data.get(), level.numbering.size));
    }
    add(tensor.labels);
    add(bytes_of(tensor.offsets.data(), tensor.offsets.size()));
    stream(out);
    pad(tensor.offsets.back());
    add(bytes_of(&kZeros));
  };
  write_with_preamble(kBitif, body, sink);
}

}  // namespace modeweave::detail
