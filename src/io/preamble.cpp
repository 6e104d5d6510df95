#include "io/preamble.hpp"

#include "core/errors.hpp"

namespace modeweave::detail {

void write_with_preamble(const FileKind& kind, const ByteSource& body, const ByteSink& sink) {
  Preamble preamble{kind.magic, kind.version, 0, sizeof(Preamble)};
  body([&](std::string_view part) {
    preamble.checksum = crc32(part, preamble.checksum);
    preamble.file_bytes += part.size();
  });
  sink(bytes_of(&preamble));
  body(sink);
}

Preamble read_preamble(const FileKind& kind, ByteCursor& cursor) {
  const std::string_view bytes = cursor.rest();
  if (!bytes_of(&kind.magic).starts_with(bytes.substr(0, kind.magic.size()))) {
    refuse("this is not a ", kind.name, " file: it does not begin with ",
           bytes_of(kind.magic.data(), 5));
  }
  const auto preamble = cursor.next<Preamble>();
  if (preamble.version == 0 || preamble.version > kind.version) {
    refuse("the file has format version ", preamble.version,
           ", and this modeweave reads up to version ", kind.version,
           "; it is corrupt, or needs a newer modeweave");
  }
  if (preamble.file_bytes != bytes.size()) {
    refuse("the file is ", bytes.size() < preamble.file_bytes ? "truncated" : "corrupt",
           ": it has ", bytes.size(), " bytes, and should have ", preamble.file_bytes);
  }
  return preamble;
}

void check_checksum(std::uint32_t found, std::uint32_t expected) {
  if (found != expected) refuse("the file is corrupt: its checksum does not match");
}

}  // namespace modeweave::detail
