// Gives each of a stream's labels a code, as it first appears.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "sparse/hash_index.hpp"

namespace modeweave::detail {

class LabelCodes {
 public:
  struct Coded {
    std::vector<std::int32_t> codes;
    std::vector<std::int64_t> firsts;  // Where each new code first stands.
  };

  // Label i lies between offsets i and i + 1, as in Arrow. Labels of different kinds never match.
  Coded add(std::string_view bytes, std::span<const std::int64_t> offsets, char kind);

 private:
  HashIndex index_;
  Buffer<char> labels_;  // Each is its kind and then its bytes.
  Buffer<std::size_t> starts_ = Buffer<std::size_t>(1, 0);
};

}  // namespace modeweave::detail
