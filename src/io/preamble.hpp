// How the project's own binary files begin.
#pragma once

#include <array>

#include "io/crc32.hpp"
#include "io/files.hpp"

namespace modeweave::detail {

struct FileKind {
  std::array<char, 8> magic;
  std::uint32_t version;
  const char* name;
};

// Passes the same bytes to a sink each time that it is called.
using ByteSource = std::function<void(const ByteSink&)>;

void write_with_preamble(const FileKind& kind, const ByteSource& body, const ByteSink& sink);

// Checks the kind, version and size. Returns the checksum that the rest of the file should have.
std::uint32_t read_preamble(const FileKind& kind, ByteCursor& cursor);
void check_checksum(std::uint32_t found, std::uint32_t expected);

}  // namespace modeweave::detail
