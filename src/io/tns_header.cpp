#include "io/tns_header.hpp"

#include <algorithm>
#include <cctype>
#include <span>

#include "io/tns_lines.hpp"

namespace modeweave::detail {
namespace {

constexpr std::uint64_t kMaxCount = std::uint64_t{1} << 53;

Shape parse_shape(std::span<const std::string_view> fields) {
  Shape shape;
  for (const std::string_view field : fields) {
    shape.push_back(static_cast<Index>(parse_count(field, "dimension", kMaxDimension)));
  }
  check_shape(shape);
  return shape;
}

// Titles and column names, but not an entry with a bad field or two.
bool is_words(const std::vector<std::string_view>& fields) {
  const auto numbers = static_cast<std::size_t>(std::ranges::count_if(fields, is_number));
  return !is_number(fields[0]) && (2 * numbers < fields.size() || numbers == 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

}  // namespace

void TnsHeader::read_banner(std::string_view text) {
  const std::vector<std::string_view> words = split_fields(text);
  const auto has = [&](std::string_view word) { return std::ranges::count(words, word) != 0; };
  if (!has("coordinate")) refuse("only MatrixMarket's coordinate form is read, not its array form");
  if (has("complex")) refuse("the values are complex, and only real ones are read");
  is_matrix_market_ = true;
  stated_base = 1;
  form.has_values = !has("pattern");
  if (has("symmetric") || has("hermitian")) form.mirror_sign = 1;
  if (has("skew-symmetric")) form.mirror_sign = -1;
}

void TnsHeader::read_matrix_market_sizes(const Line& line) {
  on_line(line.number, [&] {
    const std::vector<std::string_view> fields = split_fields(line.text);
    if (fields.size() < 3) refuse("expected the rows, the columns and the number of entries");
    stated_count = parse_count(fields.back(), "the nonzero count", kMaxCount);
    shape = parse_shape(std::span(fields).first(fields.size() - 1));
    order = shape.size();
    if (form.mirror_sign != 0 && (order != 2 || shape[0] != shape[1]))
      refuse("a symmetric matrix must be square");
  });
}

void TnsHeader::add(std::uint64_t number, std::string_view text) {
  if (number == 1 && text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.find('\0') != std::string_view::npos) {
    refuse("line ", number, ": this is not plain text; save it as UTF-8, uncompressed");
  }
  if (text.find_first_not_of(" \t\r", text.find('\r')) != std::string_view::npos) {
    refuse("line ", number, ": lines end in CR alone; save the file with LF or CRLF");
  }
  if (text.starts_with(kShapeComment)) {
    shape = on_line(number,
                    [&] { return parse_shape(split_fields(text.substr(kShapeComment.size()))); });
  }
  if (lines_.empty()) {
    const std::string lower = lower_case(text);
    const std::size_t banner = lower.find("%matrixmarket ");
    if (banner != std::string::npos && lower.find_first_not_of(" \t%") == banner + 1)
      on_line(number, [&] { read_banner(std::string_view(lower).substr(banner + 1)); });
    if (lower.find("indices-start-at-zero") != std::string::npos) stated_base = 0;
    if (lower.find("indices-start-at-one") != std::string::npos) stated_base = 1;
  }
  const std::vector<std::string_view> fields = split_fields(text);
  // This passes over Tensor Toolbox's first line, "sptensor", too.
  if (fields.empty() || (lines_.empty() && is_words(fields))) return;
  lines_.push_back({number, std::string(text)});
}

void TnsHeader::read_sizes(const Line& order_line, const Line& shape_line) {
  on_line(order_line.number, [&] {
    const std::vector<std::string_view> fields = split_fields(order_line.text);
    order = parse_count(fields[0], "the order", kMaxOrder);
    if (fields.size() == 2) stated_count = parse_count(fields[1], "the nonzero count", kMaxCount);
  });
  on_line(shape_line.number, [&] {
    shape = parse_shape(split_fields(shape_line.text));
    if (shape.size() != order) refuse("expected ", order, " dimensions, but found ", shape.size());
  });
}

std::vector<TnsHeader::Line> TnsHeader::resolve() {
  if (lines_.empty() && shape.empty()) refuse("the file is empty, or has no line of numbers");
  // Without it, the sizes would pass for an entry, and a symmetric matrix for half of itself.
  if (needs_banner && !is_matrix_market_)
    refuse("line 1: a .mtx file begins like %%MatrixMarket matrix coordinate real general");
  if (is_matrix_market_ && !lines_.empty()) {
    read_matrix_market_sizes(lines_[0]);
    return {lines_.begin() + 1, lines_.end()};
  }
  std::size_t widths[3] = {};
  for (std::size_t i = 0; i < std::min<std::size_t>(3, lines_.size()); ++i) {
    widths[i] = split_fields(lines_[i].text).size();
  }
  // "2 5" may be an order and a count, or an entry of order 1. The next lines' widths tell.
  const bool has_sizes =
      widths[1] != 0 &&
      (widths[0] == 1 || (widths[0] == 2 && (widths[1] != 2 || widths[2] == 3) &&
                          split_fields(lines_[0].text)[0] == std::to_string(widths[1])));
  std::size_t used = 0;
  if (has_sizes) {
    read_sizes(lines_[0], lines_[1]);
    used = 2;
    if (!stated_count && widths[2] == 1) {
      stated_count = on_line(lines_[used++].number, [&] {
        return parse_count(split_fields(lines_[2].text)[0], "the nonzero count", kMaxCount);
      });
    }
  } else if (!shape.empty()) {
    order = shape.size();
  } else {
    // A short first line is the one at fault if the next two agree with each other.
    order = (widths[1] == widths[2] && widths[1] != 0 ? widths[1] : widths[0]) - 1;
    on_line(lines_[0].number, [&] {
      if (order == 0) refuse("expected indices and a value, but found 1 field");
      check_order(order);
    });
  }
  return {lines_.begin() + static_cast<std::ptrdiff_t>(used), lines_.end()};
}

}  // namespace modeweave::detail
