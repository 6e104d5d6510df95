// The CRC-32 of zlib, which a build from PyPI alone cannot link.
#pragma once

#include <cstdint>
#include <string_view>

namespace modeweave::detail {

// `crc` is that of earlier bytes.
std::uint32_t crc32(std::string_view bytes, std::uint32_t crc = 0);
std::uint32_t parallel_crc32(std::string_view bytes, int threads);
// Of two stretches joined, from each one's own.
std::uint32_t join_crc32(std::uint32_t first, std::uint32_t second, std::uint64_t second_bytes);

}  // namespace modeweave::detail
