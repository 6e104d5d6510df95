#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>

#include "modeweave/errors.hpp"

namespace modeweave::detail {

// Inlined at each of hundreds of refusals, the stream would cost far more to compile than to call.
template <class... Parts>
[[gnu::cold, gnu::noinline]] std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(const Parts&... parts) {
  throw std::invalid_argument(concat(parts...));
}

[[noreturn]] inline void refuse_cell_that_is_not_finite() {
  refuse("the tensor holds NaN or infinity; NaN marks a missing cell only with missing='unknown'");
}

// A fault in one input nonzero. A reader that knows its line can name that instead.
class EntryError : public std::invalid_argument {
 public:
  EntryError(std::uint64_t entry, const std::string& cause)
      : std::invalid_argument(concat("entry ", entry, ": ", cause)), entry_(entry), cause_(cause) {}
  [[nodiscard]] std::uint64_t entry() const { return entry_; }
  [[nodiscard]] const char* cause() const { return cause_.what(); }

 private:
  std::uint64_t entry_;
  std::runtime_error cause_;
};

}  // namespace modeweave::detail
