#include "io/bitif_file.hpp"

#include <algorithm>
#include <array>

#include "core/errors.hpp"
#include "io/crc32.hpp"
#include "sparse/validate.hpp"

namespace modeweave::detail {
namespace {

constexpr std::array<char, 8> kMagic = {'B', 'I', 'T', 'I', 'F', '\r', '\n', '\x1a'};
constexpr std::uint32_t kVersion = 1;
constexpr std::size_t kAlignment = 8;
constexpr std::array<char, kBlockOverread> kZeros = {};
// A traversal's code in the file is its place here.
constexpr std::array kTraversals = {Traversal::lexicographic, Traversal::z, Traversal::hilbert,
                                    Traversal::tiled};

struct Preamble {
  std::array<char, 8> magic;
  std::uint32_t version;
  std::uint32_t checksum;  // Of all that follows the preamble.
  std::uint64_t file_bytes;
};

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

void check_preamble(const SharedBytes& file, ByteCursor& cursor) {
  const std::string_view bytes = bytes_of(file.data.get(), file.size);
  if (!bytes_of(&kMagic).starts_with(bytes.substr(0, kMagic.size()))) {
    refuse("this is not a .bitif file: it does not begin with BITIF");
  }
  const auto preamble = cursor.next<Preamble>();
  if (preamble.version != kVersion) {
    refuse("the file has format version ", preamble.version, ", and this modeweave reads version ",
           kVersion, "; it is corrupt, or needs a newer modeweave");
  }
  if (preamble.file_bytes != file.size) {
    refuse("the file is ", file.size < preamble.file_bytes ? "truncated" : "corrupt", ": it has ",
           file.size, " bytes, and should have ", preamble.file_bytes);
  }
  if (crc32(bytes.substr(sizeof preamble)) != preamble.checksum) {
    refuse("the file is corrupt: its checksum does not match");
  }
}

Bitif read_parts(ByteCursor& cursor) {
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
  return tensor;
}

}  // namespace

Bitif read_bitif(const SharedBytes& file, int threads) {
  ByteCursor cursor(file);
  check_preamble(file, cursor);
  try {
    Bitif tensor = read_parts(cursor);
    validate(tensor, threads);
    return tensor;
  } catch (const std::invalid_argument& error) {
    refuse("the file is corrupt: ", error.what());
  }
}

void write_bitif(const Bitif& tensor, const ByteSink& sink) {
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
  std::vector<std::string_view> parts;
  const auto add = [&](std::string_view part) {
    parts.push_back(part);
    parts.emplace_back(kZeros.data(), round_up(part.size(), kAlignment) - part.size());
  };
  add(bytes_of(&record));
  add(bytes_of(levels.data(), levels.size()));
  for (const Level& level : tensor.levels) {
    add(bytes_of(level.stripe_starts.data(), level.stripe_starts.size()));
    add(bytes_of(level.numbering.data.get(), level.numbering.size));
  }
  add(tensor.labels);
  add(bytes_of(tensor.offsets.data(), tensor.offsets.size()));
  add(bytes_of(tensor.stream.data.get(), tensor.stream.size));
  add(bytes_of(&kZeros));

  Preamble preamble{kMagic, kVersion, 0, sizeof(Preamble)};
  for (const std::string_view part : parts) {
    preamble.checksum = crc32(part, preamble.checksum);
    preamble.file_bytes += part.size();
  }
  sink(bytes_of(&preamble));
  for (const std::string_view part : parts) sink(part);
}

}  // namespace modeweave::detail
