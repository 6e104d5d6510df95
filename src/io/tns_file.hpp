// FROSTT's text format. docs/formats.md lists the spellings that it takes.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "io/files.hpp"
#include "io/tns_header.hpp"
#include "sparse/entries.hpp"

namespace modeweave::detail {

// Takes a file's bytes in chunks of any size, and parses each chunk in parallel.
class TnsParser final : private EntrySource {
 public:
  TnsParser(std::optional<int> index_base, BuildOptions options);
  void feed(std::string_view bytes);
  Bitif to_tensor();

 private:
  // What one thread made of some consecutive lines.
  struct Piece {
    std::uint64_t first_line = 0;
    std::uint64_t first_entry = 0;
    std::size_t entries = 0;
    std::size_t forgotten = 0;
    Buffer<Index> indices;                                       // As written, entry by entry.
    std::variant<Buffer<double>, Buffer<std::uint16_t>> values;  // Counts are kept narrow.
    std::vector<std::size_t> entries_before_gaps;  // One for each line that holds no entry.
    Index smallest = std::numeric_limits<Index>::max();
    std::array<Index, kMaxOrder> largest{};

    void parse(std::string_view lines, std::size_t line_count, std::size_t order);
  };

  void take_lines(std::string_view lines);
  void end_header();
  void parse_entries(std::string_view lines);
  [[nodiscard]] std::size_t piece_of(std::uint64_t entry) const;
  [[nodiscard]] std::uint64_t line_of(std::uint64_t entry) const;
  void read(std::uint64_t first, Batch& batch) const override;
  void forget(std::uint64_t begin, std::uint64_t end) override;

  std::optional<int> index_base_;
  BuildOptions options_;
  TnsHeader header_;
  std::string unfinished_line_;
  std::uint64_t next_line_ = 1;
  std::vector<Piece> pieces_;
};

void write_tns(const Bitif& tensor, const ByteSink& sink);

}  // namespace modeweave::detail
