#include "io/checkpoint_file.hpp"

#include "io/atomic_file.hpp"
#include "io/preamble.hpp"

namespace modeweave::detail {
namespace {

constexpr FileKind kCheckpoint = {
    {'M', 'W', 'C', 'K', 'P', '\r', '\n', '\x1a'}, kCheckpointVersion, "checkpoint"};

}  // namespace

void write_checkpoint(const Path& path, const std::function<void(const ByteSink&)>& write_state) {
  AtomicFile file(path, AtomicFile::Temporary::reused);
  write_with_preamble(kCheckpoint, write_state, [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
}

StoredCheckpoint read_checkpoint(const Path& path) {
  ByteCursor cursor(map_file(path));
  const Preamble preamble = read_preamble(kCheckpoint, cursor);
  SharedBytes state = cursor.take(cursor.remaining());
  check_checksum(crc32(bytes_of(state.data.get(), state.size)), preamble.checksum);
  return {preamble.version, state};
}

}  // namespace modeweave::detail
