#include "io/tns_file.hpp"

#include <algorithm>
#include <bit>

#include "core/memory.hpp"
#include "core/threads.hpp"
#include "io/formats.hpp"
#include "io/tns_lines.hpp"
#include "sparse/build.hpp"

namespace modeweave::detail {
namespace {

constexpr std::size_t kMaxLineBytes = std::size_t{1} << 20;
constexpr std::size_t kSmallestPiece = std::size_t{64} << 10;

std::string_view take_prefix(std::string_view& text, std::size_t size) {
  const std::string_view prefix = text.substr(0, size);
  text.remove_prefix(prefix.size());
  return prefix;
}

}  // namespace

void TnsParser::Extent::add(const Extent& more) {
  entries += more.entries;
  modes_with_zero |= more.modes_with_zero;
  for (std::size_t mode = 0; mode < kMaxOrder; ++mode)
    largest[mode] = std::max(largest[mode], more.largest[mode]);
}

TnsParser::TnsParser(std::optional<int> index_base, BuildOptions options, const Path& name,
                     std::unique_ptr<ScratchFile> spill)
    : index_base_(index_base), options_(std::move(options)), spill_(std::move(spill)) {
  if (index_base && *index_base != 0 && *index_base != 1) refuse("index_base must be 0 or 1");
  header_.needs_banner =
      lower_extension(lower_extension(name) == ".gz" ? name.stem() : name) == ".mtx";
  options_.threads = resolve_threads(options_.threads);
}

void TnsParser::feed(std::string_view bytes) {
  if (const std::size_t first_end = bytes.find('\n'); first_end != std::string_view::npos) {
    take_lines(unfinished_line_.append(take_prefix(bytes, first_end + 1)));
    unfinished_line_.clear();
    take_lines(take_prefix(bytes, bytes.rfind('\n') + 1));
  }
  if (unfinished_line_.append(bytes).size() > kMaxLineBytes) {
    refuse("line ", next_line_, ": it is longer than the limit of ", kMaxLineBytes, " bytes");
  }
}

void TnsParser::take_lines(std::string_view lines) {
  while (header_.order == 0 && !lines.empty()) {
    const std::string_view line = take_prefix(lines, lines.find('\n') + 1);
    header_.add(next_line_++, line.substr(0, line.size() - 1));
    if (header_.has_enough()) end_header();
  }
  parse_entries(lines);
}

void TnsParser::end_header() {
  const std::uint64_t resume_line = next_line_;
  for (const TnsHeader::Line& line : header_.resolve()) {
    next_line_ = line.number;
    parse_entries(line.text + '\n');
  }
  next_line_ = resume_line;
}

void TnsParser::parse_entries(std::string_view lines) {
  if (!keeping_) return skip_lines(static_cast<std::uint64_t>(std::ranges::count(lines, '\n')));
  const std::size_t grain =
      std::max(kSmallestPiece, lines.size() / static_cast<std::size_t>(options_.threads));
  std::vector<std::string_view> texts;
  while (!lines.empty()) {
    texts.push_back(take_prefix(lines, lines.find('\n', std::min(grain, lines.size() - 1)) + 1));
  }
  std::vector<std::size_t> line_counts(texts.size());
  parallel_for(texts.size(), options_.threads, [&](std::size_t i, std::size_t /*worker*/) {
    line_counts[i] = static_cast<std::size_t>(std::ranges::count(texts[i], '\n'));
  });
  const std::size_t first_piece = pieces_.size();
  for (const std::size_t count : line_counts) {
    pieces_.emplace_back().first_line = std::exchange(next_line_, next_line_ + count);
  }
  parallel_for(texts.size(), options_.threads, [&](std::size_t i, std::size_t /*worker*/) {
    pieces_[first_piece + i].parse(texts[i], line_counts[i], header_);
  });
  for (Piece& piece : std::span(pieces_).subspan(first_piece)) {
    piece.first_entry = std::exchange(size, size + piece.entries);
    if (!spill_) continue;
    piece.spilt_at = spill_->append(bytes_of(piece.indices.data(), piece.entries * header_.order));
    std::visit([&](const auto& values) { spill_->append(bytes_of(values.data(), values.size())); },
               piece.values);
    piece.drop_entries();
  }
  if (spill_) return;
  const std::size_t bytes_to_build = header_.order * sizeof(Index) + sizeof(double);
  require_memory(static_cast<double>(size * bytes_to_build),
                 concat("its first ", size, " entries"));
}

void TnsParser::Piece::parse(std::string_view lines, std::size_t line_count,
                             const TnsHeader& header) {
  const std::size_t order = header.order;
  indices.resize(line_count * order);
  Buffer<double> wide(line_count);
  const char* text = lines.data();
  std::size_t count = 0;
  for (std::size_t line = 0; line < line_count; ++line) {
    const bool is_entry = on_line(first_line + line, [&] {
      return parse_entry(text, lines.data() + lines.size(), order, header.form.has_values,
                         &indices[count * order], wide[count]);
    });
    if (is_entry) {
      ++count;
    } else {
      entries_before_gaps.push_back(count);
    }
  }
  extent.entries = count;
  wide.resize(count);
  if (header.form.mirror_sign != 0) add_mirror_images(wide, header.form.mirror_sign);
  entries = wide.size();
  values = hold_values(std::move(wide));
  for (std::size_t mode = 0; mode < order; ++mode) {
    Index low = 1;
    Index high = 0;
    for (std::size_t i = 0; i < entries; ++i) {
      low = std::min(low, indices[i * order + mode]);
      high = std::max(high, indices[i * order + mode]);
    }
    if (low == 0) extent.modes_with_zero |= 1U << mode;
    extent.largest[mode] = high;
  }
}

void TnsParser::Piece::add_mirror_images(Buffer<double>& wide, double sign) {
  indices.resize(2 * extent.entries);
  for (std::size_t i = 0; i < extent.entries; ++i) {
    const Index row = indices[2 * i];
    const Index col = indices[2 * i + 1];
    if (row == col) continue;
    indices.insert(indices.end(), {col, row});
    wide.push_back(sign * wide[i]);
    mirrored.push_back(i);
  }
}

void TnsParser::Piece::drop_entries() {
  release(indices);
  // A spilt piece still needs the values' type.
  std::visit([](auto& buffer) { release(buffer); }, values);
}

Bitif TnsParser::to_tensor() {
  Bitif tensor = with_entries(end(), [&](EntrySource& source) { return build(source, options_); });
  trim_heap(tensor.stream.size);
  return tensor;
}

void TnsParser::report(const std::function<void(const std::string&)>& note) const {
  if (note && !guess_.empty()) note(guess_);
}

TnsParser::Extent TnsParser::end() {
  if (!unfinished_line_.empty()) feed("\n");
  if (!has_header()) end_header();
  Extent all;
  for (const Piece& piece : pieces_) all.add(piece.extent);
  return all;
}

void TnsParser::settle(const Extent& whole_file) {
  if (header_.stated_count && *header_.stated_count != whole_file.entries) {
    refuse("the header states ", *header_.stated_count, " entries, but the file has ",
           whole_file.entries);
  }
  if (!index_base_) index_base_ = header_.stated_base;
  if (!index_base_) {
    const std::uint32_t zeros = whole_file.modes_with_zero;
    index_base_ = zeros == 0 ? 1 : 0;
    const auto first_without = static_cast<std::size_t>(std::countr_one(zeros));
    if (zeros != 0 && first_without < header_.order) {
      guess_ = concat(
          "column ", std::countr_zero(zeros) + 1, " has an index 0 and column ", first_without + 1,
          " has none; all are taken as 0-based, where SPLATT would "
          "take each by itself. Give --index-base 0 (index_base= in Python) if that is right");
    }
  }
  shape = header_.shape;
  for (std::size_t mode = shape.size(); mode < header_.order; ++mode) {
    const std::uint64_t dimension =
        std::uint64_t{whole_file.largest[mode]} + (index_base_ == 0 ? 1 : 0);
    shape.push_back(static_cast<Index>(std::clamp<std::uint64_t>(dimension, 1, kMaxDimension)));
  }
}

std::uint64_t TnsParser::line_of(std::uint64_t entry) const {
  const Piece& piece = pieces_[piece_holding(pieces_, entry)];
  std::uint64_t place = entry - piece.first_entry;
  if (place >= piece.extent.entries) place = piece.mirrored[place - piece.extent.entries];
  const auto& gaps = piece.entries_before_gaps;
  return piece.first_line + place +
         static_cast<std::uint64_t>(std::ranges::upper_bound(gaps, place) - gaps.begin());
}

void TnsParser::read(std::uint64_t first, Batch& batch) const {
  const std::size_t order = shape.size();
  const Index base = index_base_ == 0 ? 0 : 1;
  const auto copy = [&, order, base](const Piece& piece, std::size_t skip, std::size_t taken,
                                     std::size_t filled) {
    Index fetched[kBlockCapacity * kMaxOrder];
    const std::size_t entry_bytes = order * sizeof(Index);
    if (spill_) spill_->read(piece.spilt_at + skip * entry_bytes, fetched, taken * entry_bytes);
    for (std::size_t mode = 0; mode < order; ++mode) {
      const Index* written = (spill_ ? fetched : &piece.indices[skip * order]) + mode;
      Index* out = batch.index[mode] + filled;
      for (std::size_t i = 0; i < taken; ++i) out[i] = written[i * order] - base;
      const bool all_inside = (base == 0 || piece.extent.modes_with_zero == 0) &&
                              piece.extent.largest[mode] - base < shape[mode];
      for (std::size_t i = 0; !all_inside && i < taken; ++i) {
        if (out[i] < shape[mode]) continue;
        throw EntryError(first + filled + i,
                         concat("index ", written[i * order], " in column ", mode + 1,
                                " is outside the shape, which runs from ", base, " to ",
                                shape[mode] - 1 + base));
      }
    }
    std::visit(
        [&]<class Value>(const Buffer<Value>& values) {
          Value stored[kBlockCapacity];
          if (spill_) {
            spill_->read(piece.spilt_at + piece.entries * entry_bytes + skip * sizeof(Value),
                         stored, taken * sizeof(Value));
          }
          std::copy_n(spill_ ? stored : &values[skip], taken, batch.value + filled);
        },
        piece.values);
  };
  visit_pieces(pieces_, first, first + batch.count, copy);
}

void TnsParser::forget(std::uint64_t begin, std::uint64_t end) {
  if (spill_ && end - begin == size) spill_->clear();
  forget_pieces(pieces_, begin, end, std::mem_fn(&Piece::drop_entries));
}

}  // namespace modeweave::detail
