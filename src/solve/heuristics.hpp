// A private switch for each heuristic, so that bench/heuristics.py can measure it alone.
#pragma once

#include <cstdlib>
#include <string>

namespace modeweave::detail {

// MODEWEAVE_WITHOUT lists those that are off, between commas.
inline bool is_on(const std::string& heuristic) {
  const char* const off = std::getenv("MODEWEAVE_WITHOUT");
  return off == nullptr ||
         (',' + std::string(off) + ',').find(',' + heuristic + ',') == std::string::npos;
}

}  // namespace modeweave::detail
