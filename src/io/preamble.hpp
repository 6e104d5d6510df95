// How the project's own binary files begin.
#pragma once

#include <array>

#include "io/crc32.hpp"
#include "io/files.hpp"

namespace modeweave::detail {

struct FileKind {
  std::array<char, 8> magic;
  std::uint32_t version;  // The one that is written. Earlier ones are read too.
  const char* name;
};

struct Preamble {
  std::array<char, 8> magic;
  std::uint32_t version;
  std::uint32_t checksum;  // Of the rest of the file.
  std::uint64_t file_bytes;
};

// Passes the same bytes to a sink each time that it is called.
using ByteSource = std::function<void(const ByteSink&)>;

void write_with_preamble(const FileKind& kind, const ByteSource& body, const ByteSink& sink);

// Checks the kind, version and size.
Preamble read_preamble(const FileKind& kind, ByteCursor& cursor);
void check_checksum(std::uint32_t found, std::uint32_t expected);

}  // namespace modeweave::detail
