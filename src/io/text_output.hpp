#pragma once

#include <charconv>
#include <string>

namespace modeweave::detail {

// Appends the shortest text that reads back as the same number, and then `separator`.
template <class Number>
void append_number(std::string& text, Number number, char separator) {
  char digits[32];
  text.append(digits, std::to_chars(digits, digits + sizeof digits, number).ptr);
  text += separator;
}

}  // namespace modeweave::detail
