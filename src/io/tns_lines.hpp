// The lines of a .tns file, one at a time. Errors give the cause, and callers add the place.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/shape.hpp"

namespace modeweave::detail {

// A comment that keeps trailing empty slices, which other programs' readers pass over.
inline constexpr std::string_view kShapeComment = "# modeweave shape:";

// The fields before any comment. Blanks and semicolons separate them. So do commas if one follows
// the first field; otherwise a comma is more likely a decimal mark.
std::vector<std::string_view> split_fields(std::string_view line);

bool is_number(std::string_view field);

// A whole number from 0 to `largest`, in any spelling. `what` names it in errors.
std::uint64_t parse_count(std::string_view field, std::string_view what, std::uint64_t largest);

// Reads the line at `text`, which a newline ends, and moves `text` past it. Returns false if the
// line holds no entry. An entry without a value counts 1.
bool parse_entry(const char*& text, const char* end, std::size_t order, bool has_value,
                 Index* indices, double& value);

}  // namespace modeweave::detail
