#include "io/tns_lines.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/errors.hpp"

namespace modeweave::detail {
namespace {

// Safe to print whatever bytes the file holds.
std::string quoted(std::string_view field) {
  constexpr std::size_t kShown = 40;
  std::string text(field.substr(0, kShown));
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return concat('\'', text, field.size() > kShown ? "...'" : "'");
}

std::errc parse_double(std::string_view field, double& number) {
  if (field.starts_with('+')) field.remove_prefix(1);
  const auto [stop, error] = std::from_chars(field.data(), field.data() + field.size(), number);
  return stop == field.data() + field.size() ? error : std::errc::invalid_argument;
}

double parse_finite(std::string_view field, std::string_view what) {
  double number = 0;
  const std::errc error = parse_double(field, number);
  if (error == std::errc::result_out_of_range) {
    refuse(what, ' ', quoted(field), " is outside float64's range");
  }
  if (error != std::errc{}) {
    const bool has_comma = field.find(',') != std::string_view::npos;
    refuse(what, ' ', quoted(field), " is not a number",
           has_comma ? "; write it with a decimal point and no comma" : "");
  }
  if (!std::isfinite(number)) refuse(what, ' ', quoted(field), " is not finite");
  return number;
}

// Moves `text` past up to 18 digits.
std::uint64_t take_digits(const char*& text) {
  std::uint64_t number = 0;
  const char* const first = text;
  for (unsigned digit = 0; (digit = static_cast<unsigned>(*text - '0')) < 10 && text - first < 18;
       ++text) {
    number = number * 10 + digit;
  }
  return number;
}

// The usual line: plain indices, each followed by the same one separator, and then a value.
bool parse_plain_entry(const char*& text, const char* end, std::size_t order, Index* indices,
                       double& value) {
  const char* at = text;
  char separator = 0;
  for (std::size_t mode = 0; mode < order; ++mode) {
    const char* const first = at;
    const std::uint64_t index = take_digits(at);
    if (mode == 0) separator = *at == '\t' || *at == ',' ? *at : ' ';
    if (at == first || *at != separator || index > kMaxDimension) return false;
    ++at;
    indices[mode] = static_cast<Index>(index);
  }
  const char* const first = at;
  value = static_cast<double>(static_cast<std::int64_t>(take_digits(at)));
  if (at == first || (*at != '\n' && *at != '\r')) {
    const auto [stop, error] = std::from_chars(first, end, value);
    if (error != std::errc{} || !std::isfinite(value)) return false;
    at = stop;
  }
  if (*at == '\r') ++at;
  if (*at != '\n') return false;
  text = at + 1;
  return true;
}

}  // namespace

std::vector<std::string_view> split_fields(std::string_view line) {
  constexpr std::string_view kAll = " \t\r;,";
  line = line.substr(0, line.find_first_of("#%"));
  std::string_view separators = kAll;
  std::vector<std::string_view> fields;
  for (std::size_t begin = line.find_first_not_of(kAll); begin != std::string_view::npos;) {
    const std::size_t end = std::min(line.find_first_of(separators, begin), line.size());
    std::string_view field = line.substr(begin, end - begin);
    if (field.size() > 2 && field.front() == '"' && field.back() == '"') {
      field = field.substr(1, field.size() - 2);
    }
    fields.push_back(field);
    begin = line.find_first_not_of(separators, end);
    if (fields.size() == 1 && line.substr(end, begin - end).find(',') == std::string_view::npos) {
      separators.remove_suffix(1);
    }
  }
  return fields;
}

bool is_number(std::string_view field) {
  double number = 0;
  return parse_double(field, number) != std::errc::invalid_argument;
}

std::uint64_t parse_count(std::string_view field, std::string_view what, std::uint64_t largest) {
  const double number = parse_finite(field, what);
  if (number < 0) refuse(what, ' ', quoted(field), " is negative");
  if (number != std::floor(number)) refuse(what, ' ', quoted(field), " is not a whole number");
  if (number > static_cast<double>(largest)) {
    refuse(what, ' ', quoted(field), " is past the limit of ", largest);
  }
  return static_cast<std::uint64_t>(number);
}

bool parse_entry(const char*& text, const char* end, std::size_t order, bool has_value,
                 Index* indices, double& value) {
  if (has_value && parse_plain_entry(text, end, order, indices, value)) return true;
  const std::string_view line(text, std::find(text, end, '\n'));
  text += line.size() + 1;
  const std::vector<std::string_view> fields = split_fields(line);
  if (fields.empty()) return false;
  if (const std::size_t wanted = order + (has_value ? 1 : 0); fields.size() != wanted) {
    refuse("expected ", wanted, " fields (", order, has_value ? " indices and a value" : " indices",
           "), but found ", fields.size());
  }
  for (std::size_t mode = 0; mode < order; ++mode) {
    indices[mode] = static_cast<Index>(parse_count(fields[mode], "index", kMaxDimension));
  }
  value = has_value ? parse_finite(fields[order], "value") : 1;
  return true;
}

}  // namespace modeweave::detail
