#include <sys/stat.h>

#include "backends/distributed/shards.hpp"
#include "core/threads.hpp"
#include "io/bitif_file.hpp"

namespace modeweave::detail {
namespace {

Bitif shard_of_blocks(const Bitif& tensor, const BuildOptions& options, Team& team) {
  BitifSource source(tensor, team.shard_start(tensor.blocks()),
                     team.shard_start(tensor.blocks(), 1));
  Bitif shard = redistribute(source, options, team);
  shard.labels = tensor.labels;
  return shard;
}

Bitif shard_of_text(TnsParser& parser, const ReadOptions& options, Team& team) {
  TnsParser::Extent all;
  for (const TnsParser::Extent& extent : team.gather_one(parser.end())) all.add(extent);
  Bitif shard = parser.with_entries(
      all, [&](EntrySource& source) { return redistribute(source, options.build, team); });
  parser.report(options.note);
  return shard;
}

// Where the first line begins that begins at `offset` or later.
std::uint64_t line_start(const Path& path, std::uint64_t offset) {
  if (offset == 0) return 0;
  std::uint64_t start = offset - 1;
  read_file_part(path, start, UINT64_MAX, 4096, [&](std::string_view bytes) {
    const std::size_t end = bytes.find('\n');
    start += end == std::string_view::npos ? bytes.size() : end + 1;
    return end == std::string_view::npos;
  });
  return start;
}

}  // namespace

void require_same_file(const Path& path, Team& team) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) fail_on_file("cannot open", path);
  if (!S_ISREG(status.st_mode)) refuse("several processes need a plain file, not a pipe or folder");
  const auto all_have = [&](const auto& mine) {
    return std::ranges::count(team.gather_one(mine), mine) == std::ssize(team);
  };
  // One file on a shared disk, the usual case, need not be read whole by each process.
  if (all_have(std::array<std::int64_t, 4>{static_cast<std::int64_t>(status.st_ino), status.st_size,
                                           status.st_ctim.tv_sec, status.st_ctim.tv_nsec})) {
    return;
  }
  std::uint32_t checksum = 0;
  read_file_part(path, 0, UINT64_MAX, std::size_t{4} << 20, [&](std::string_view bytes) {
    checksum = crc32(bytes, checksum);
    return true;
  });
  if (!all_have(std::array<std::int64_t, 2>{checksum, status.st_size}))
    refuse("the processes see different files at this path");
}

Bitif shard_of_pieces(const Bitif& piece, const BuildOptions& options, Team& team) {
  struct Summary {
    std::array<Index, kMaxOrder> shape{};
    DType dtype;
    std::uint32_t checksum;
    std::uint64_t nnz;
  } mine{{}, piece.dtype, 0, piece.nnz};
  std::ranges::copy(piece.shape, mine.shape.begin());
  mine.checksum =
      parallel_crc32(bytes_of(piece.stream.data.get(), piece.stream.size), options.threads);
  for (const Level& level : piece.levels)
    mine.checksum =
        crc32(bytes_of(level.numbering.data.get(), level.numbering.size), mine.checksum);
  bool identical = true;
  for (const Summary& other : team.gather_one(mine)) {
    if (other.shape != mine.shape || other.dtype != mine.dtype)
      refuse("the processes' tensors differ in shape or dtype; give each the whole shape");
    identical &= other.nnz == mine.nnz && other.checksum == mine.checksum;
  }
  if (identical) return shard_of_blocks(piece, options, team);
  BitifSource source(piece);
  return redistribute(source, options, team);
}

Bitif read_bitif_shard(const Path& path, const ReadOptions& options, Team& team) {
  const BitifFile file(options.mmap ? map_file(path) : load_file(path));
  const std::size_t begin = team.shard_start(file.body().size());
  const std::string_view part =
      file.body().substr(begin, team.shard_start(file.body().size(), 1) - begin);
  std::uint32_t checksum = 0;
  using Stretch = std::array<std::uint64_t, 2>;
  for (const auto [crc, size] :
       team.gather_one(Stretch{parallel_crc32(part, options.build.threads), part.size()}))
    checksum = join_crc32(checksum, static_cast<std::uint32_t>(crc), size);
  const Bitif tensor = file.open(checksum);
  const Buffer<std::uint64_t> counts = team.gather_one(
      BitifFile::check_blocks(tensor, team.shard_start(tensor.blocks()),
                              team.shard_start(tensor.blocks(), 1), options.build.threads));
  BitifFile::check_count(tensor, std::reduce(counts.begin(), counts.end()));
  return shard_of_blocks(tensor, options.build, team);
}

Bitif read_tns_shard(const Path& path, const ReadOptions& options, Team& team) {
  constexpr std::size_t kChunk = std::size_t{4} << 20;
  TnsParser parser(options.index_base, options.build, path);
  // Every process needs the header, and the first keeps any entries that come with it.
  parser.keep_entries(team.leads());
  std::uint64_t head = 0;
  read_file_part(path, 0, UINT64_MAX, 4096, [&](std::string_view bytes) {
    while (!bytes.empty() && !parser.has_header()) {
      const std::string_view line =
          bytes.substr(0, std::min(bytes.find('\n'), bytes.size() - 1) + 1);
      parser.feed(line);
      head += line.size();
      bytes.remove_prefix(line.size());
    }
    return !parser.has_header();
  });
  const std::uint64_t rest = std::filesystem::file_size(path) - head;
  const std::uint64_t begin = line_start(path, head + team.shard_start(rest));
  const std::uint64_t end = line_start(path, head + team.shard_start(rest, 1));
  std::uint64_t lines = 0;
  read_file_part(path, begin, end, kChunk, [&](std::string_view bytes) {
    lines += static_cast<std::uint64_t>(std::ranges::count(bytes, '\n'));
    return true;
  });
  const Buffer<std::uint64_t> all_lines = team.gather_one(lines);
  parser.skip_lines(std::reduce(all_lines.data(), all_lines.data() + team.rank()));
  if (rest != 0) parser.keep_entries(true);
  read_file_part(path, begin, end, kChunk, [&](std::string_view bytes) {
    parser.feed(bytes);
    return true;
  });
  return shard_of_text(parser, options, team);
}

Bitif parse_tns_shard(const Path& name, const std::function<std::string()>& next_chunk,
                      const ReadOptions& options, Team& team) {
  TnsParser parser(options.index_base, options.build, name);
  for (std::size_t turn = 0;; ++turn) {
    parser.keep_entries(turn % team.size() == team.rank());
    const std::string chunk = next_chunk();
    if (chunk.empty()) return shard_of_text(parser, options, team);
    parser.feed(chunk);
  }
}

}  // namespace modeweave::detail
