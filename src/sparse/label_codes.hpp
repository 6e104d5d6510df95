// Gives each of a stream's labels a code, as it first appears.
#pragma once

#include <array>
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
  // A label's first bytes, its kind, and its length if it has no more. Most labels fit in this.
  using Head = std::array<std::uint64_t, 2>;
  static constexpr std::size_t kHeadBytes = 14;

  static Head head_of(std::string_view label, const char* readable_end, char kind);

  HashIndex index_;
  Buffer<Head> heads_;
  Buffer<char> tails_;
  Buffer<std::size_t> starts_ = Buffer<std::size_t>(1, 0);
};

}  // namespace modeweave::detail
