#include "io/crc32.hpp"

#include <array>
#include <cstring>

#include "core/threads.hpp"

namespace modeweave::detail {
namespace {

// Polynomials have their constant term in the top bit.
constexpr std::uint32_t times_x(std::uint32_t a) { return a >> 1 ^ (a & 1U) * 0xEDB88320U; }

std::uint32_t times(std::uint32_t a, std::uint32_t b) {
  std::uint32_t product = 0;
  for (; a != 0; a <<= 1, b = times_x(b)) product ^= (a >> 31) * b;
  return product;
}

// Table k gives the effect of a byte that has k more bytes after it.
constexpr auto kTables = [] {
  std::array<std::array<std::uint32_t, 256>, 8> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = times_x(crc);
      table[byte] = crc;
    }
  }
  return tables;
}();

}  // namespace

std::uint32_t crc32(std::string_view bytes, std::uint32_t crc) {
  crc = ~crc;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data(), 8);
    word ^= crc;
    crc = 0;
    for (std::size_t k = 0; k < 8; ++k) crc ^= kTables[7 - k][word >> (8 * k) & 0xFF];
  }
  for (const char byte : bytes) {
    crc = crc >> 8 ^ kTables[0][(crc ^ static_cast<unsigned char>(byte)) & 0xFF];
  }
  return ~crc;
}

std::uint32_t join_crc32(std::uint32_t first, std::uint32_t second, std::uint64_t second_bytes) {
  constexpr std::uint32_t kEighthPower = 1U << 23;
  for (std::uint32_t shift = kEighthPower; second_bytes != 0; second_bytes /= 2) {
    if (second_bytes % 2 != 0) first = times(first, shift);
    shift = times(shift, shift);
  }
  return first ^ second;
}

std::uint32_t parallel_crc32(std::string_view bytes, int threads) {
  constexpr std::size_t kGrain = std::size_t{1} << 20;
  std::vector<std::uint32_t> parts(ceil_div(bytes.size(), kGrain));
  parallel_for(parts.size(), threads, [&](std::size_t part, std::size_t /*worker*/) {
    parts[part] = crc32(bytes.substr(part * kGrain, kGrain));
  });
  std::uint32_t crc = 0;
  for (std::size_t part = 0; part < parts.size(); ++part)
    crc = join_crc32(crc, parts[part], bytes.substr(part * kGrain, kGrain).size());
  return crc;
}

}  // namespace modeweave::detail
