#pragma once

#include <cstdint>

#include "sparse/bitif.hpp"

namespace modeweave::detail {

// The bytes that a tensor's index would take in each format, with 32-bit indices and pointers.
struct IndexBytes {
  std::uint64_t bitif;
  std::uint64_t coo;
  std::uint64_t csf;    // One tree, shortest mode first.
  std::uint64_t hicoo;  // Blocks of 128 a side.
};

IndexBytes index_bytes(const Bitif& tensor, int threads);

}  // namespace modeweave::detail
