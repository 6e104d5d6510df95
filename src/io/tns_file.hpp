// FROSTT's text format, and MatrixMarket's. docs/formats.md lists the spellings that it takes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/scratch_file.hpp"
#include "io/tns_header.hpp"
#include "modeweave/io.hpp"
#include "sparse/entries.hpp"
#include "sparse/held_values.hpp"

namespace modeweave::detail {

// Takes a file's bytes in chunks of any size, and parses each chunk in parallel.
class TnsParser final : private EntrySource {
 public:
  // What some of a file's entries show about the whole.
  struct Extent {
    std::uint64_t entries = 0;          // Mirror images aside.
    std::uint32_t modes_with_zero = 0;  // One bit each.
    std::array<Index, kMaxOrder> largest{};

    void add(const Extent& more);
  };

  // The file's name says whether it must be MatrixMarket's. With `spill`, the parsed entries are
  // kept in that file instead of memory.
  TnsParser(std::optional<int> index_base, BuildOptions options, const Path& name = {},
            std::unique_ptr<ScratchFile> spill = {});
  void feed(std::string_view bytes);
  Bitif to_tensor();
  // Once the entries have been used, tells `note`, if it is set, of any guess about them.
  void report(const std::function<void(const std::string&)>& note) const;

  // For processes that each parse some of the lines, and only count the rest.
  void keep_entries(bool keep) { keeping_ = keep; }
  void skip_lines(std::uint64_t count) { next_line_ += count; }
  [[nodiscard]] bool has_header() const { return header_.order != 0; }

  // The two steps of to_tensor(). `use` gets the entries, and its errors get their lines.
  Extent end();
  template <class Use>
  auto with_entries(const Extent& whole_file, const Use& use) {
    settle(whole_file);
    try {
      return use(static_cast<EntrySource&>(*this));
    } catch (const EntryError& error) {
      refuse("line ", line_of(error.entry()), ": ", error.cause());
    }
  }

 private:
  // What one thread made of some consecutive lines.
  struct Piece {
    std::uint64_t first_line = 0;
    std::uint64_t first_entry = 0;
    std::size_t entries = 0;
    std::size_t forgotten = 0;
    Buffer<Index> indices;  // As written, entry by entry.
    HeldValues values;
    std::vector<std::size_t> entries_before_gaps;  // One for each line that holds no entry.
    std::vector<std::size_t> mirrored;             // The originals of the last entries.
    Extent extent;
    std::uint64_t spilt_at = 0;  // The indices, and then the values.

    void parse(std::string_view lines, std::size_t line_count, const TnsHeader& header);
    void add_mirror_images(Buffer<double>& wide, double sign);
    void drop_entries();
  };

  void take_lines(std::string_view lines);
  void end_header();
  void parse_entries(std::string_view lines);
  void settle(const Extent& whole_file);
  [[nodiscard]] std::uint64_t line_of(std::uint64_t entry) const;
  void read(std::uint64_t first, Batch& batch) const override;
  void forget(std::uint64_t begin, std::uint64_t end) override;

  std::optional<int> index_base_;
  BuildOptions options_;
  std::unique_ptr<ScratchFile> spill_;
  bool keeping_ = true;
  TnsHeader header_;
  std::string guess_;
  std::string unfinished_line_;
  std::uint64_t next_line_ = 1;
  std::vector<Piece> pieces_;
};

void write_tns(const Bitif& tensor, const ByteSink& sink);

}  // namespace modeweave::detail
