#include "sparse/label_codes.hpp"

#include <bit>
#include <cstring>
#include <functional>

#include "core/random.hpp"

namespace modeweave::detail {

LabelCodes::Head LabelCodes::head_of(std::string_view label, const char* readable_end, char kind) {
  static_assert(std::endian::native == std::endian::little);
  __uint128_t bytes = 0;
  const std::size_t kept = std::min(label.size(), kHeadBytes);
  // A copy of a fixed size needs no call.
  if (std::cmp_greater_equal(readable_end - label.data(), sizeof bytes)) {
    std::memcpy(&bytes, label.data(), sizeof bytes);
    bytes &= (__uint128_t{1} << 8 * kept) - 1;
  } else {
    std::copy_n(label.begin(), kept, reinterpret_cast<char*>(&bytes));
  }
  const std::uint64_t length = std::min(label.size(), kHeadBytes + 1);
  const std::uint64_t tag = length << 48 | std::uint64_t{static_cast<unsigned char>(kind)} << 56;
  return {static_cast<std::uint64_t>(bytes), static_cast<std::uint64_t>(bytes >> 64) | tag};
}

LabelCodes::Coded LabelCodes::add(std::string_view bytes, std::span<const std::int64_t> offsets,
                                  char kind) {
  if (offsets.empty() || offsets.front() < 0 || std::cmp_greater(offsets.back(), bytes.size()) ||
      !std::ranges::is_sorted(offsets)) {
    refuse("the offsets do not lie in order within the labels");
  }
  const auto label_at = [&](std::size_t row) {
    return std::string_view(bytes.data() + offsets[row], bytes.data() + offsets[row + 1]);
  };
  Coded coded{std::vector<std::int32_t>(offsets.size() - 1), {}};
  // Each step is taken for a whole group, so that the waits for memory overlap.
  constexpr std::size_t kGroup = 32;
  std::uint32_t hashes[kGroup];
  Head heads[kGroup];
  for (std::size_t first = 0; first < coded.codes.size(); first += kGroup) {
    const std::size_t count = std::min(kGroup, coded.codes.size() - first);
    if (index_.size() + count > INT32_MAX) refuse("a column has more than 2 billion labels");
    // Twice the room, since most lookups end at once if the slots are mostly free.
    index_.reserve(index_.size() + count,
                   sizeof(Head) + sizeof(std::size_t) + tails_.size() / starts_.size(), "labels");
    for (std::size_t i = 0; i < count; ++i) {
      const std::string_view label = label_at(first + i);
      heads[i] = head_of(label, bytes.data() + bytes.size(), kind);
      std::uint64_t hash = mix(heads[i][0]) + heads[i][1];
      if (label.size() > kHeadBytes)
        hash += std::hash<std::string_view>()(label.substr(kHeadBytes));
      hashes[i] = static_cast<std::uint32_t>(mix(hash));
      index_.prefetch(hashes[i]);
    }
    for (std::size_t i = 0; i < count; ++i)
      __builtin_prefetch(heads_.data() + std::min(index_.likely(hashes[i]), heads_.size()));
    for (std::size_t row = first; row < first + count; ++row) {
      const Head head = heads[row - first];
      const std::string_view label = label_at(row);
      const std::string_view tail = label.substr(std::min(label.size(), kHeadBytes));
      const std::size_t code = index_.find_or_add(hashes[row - first], [&](std::size_t known) {
        if (heads_[known][0] != head[0] || heads_[known][1] != head[1]) return false;
        return tail.empty() || tail == std::string_view(tails_.data() + starts_[known],
                                                        tails_.data() + starts_[known + 1]);
      });
      coded.codes[row] = static_cast<std::int32_t>(code);
      if (code < heads_.size()) continue;
      heads_.push_back(head);
      tails_.insert(tails_.end(), tail.begin(), tail.end());
      starts_.push_back(tails_.size());
      coded.firsts.push_back(static_cast<std::int64_t>(row));
    }
  }
  return coded;
}

}  // namespace modeweave::detail
