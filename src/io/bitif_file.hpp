// The .bitif file. docs/formats.md describes it.
#pragma once

#include "io/preamble.hpp"
#include "sparse/bitif.hpp"

namespace modeweave::detail {

// Checks the whole file. The result's blocks stay in `file`.
Bitif read_bitif(const SharedBytes& bytes, int threads);

// The same in steps, so that several processes can each check a part.
class BitifFile {
 public:
  explicit BitifFile(const SharedBytes& file);

  // What the checksum covers.
  [[nodiscard]] std::string_view body() const { return cursor_.rest(); }
  // Checks all but the blocks.
  [[nodiscard]] Bitif open(std::uint32_t body_checksum) const;
  // Returns their nonzeros.
  static std::uint64_t check_blocks(const Bitif& tensor, std::size_t begin, std::size_t end,
                                    int threads);
  static void check_count(const Bitif& tensor, std::uint64_t nnz);

 private:
  ByteCursor cursor_;
  std::uint32_t checksum_;
};

void write_bitif(const Bitif& tensor, const ByteSink& sink);
// For a tensor whose blocks are in `stream` instead.
void write_bitif_around(const Bitif& tensor, const ByteSource& stream, const ByteSink& sink);

}  // namespace modeweave::detail
