#include "sparse/label_codes.hpp"

#include <functional>

namespace modeweave::detail {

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
  for (std::size_t first = 0; first < coded.codes.size(); first += kGroup) {
    const std::size_t count = std::min(kGroup, coded.codes.size() - first);
    if (index_.size() + count > INT32_MAX) refuse("a column has more than 2 billion labels");
    // Twice the room, since most lookups end at once if the slots are mostly free.
    index_.reserve(index_.size() + count, sizeof(std::size_t) + labels_.size() / starts_.size(),
                   "labels");
    for (std::size_t i = 0; i < count; ++i) {
      hashes[i] = static_cast<std::uint32_t>(std::hash<std::string_view>()(label_at(first + i)));
      index_.prefetch(hashes[i]);
    }
    for (std::size_t i = 0; i < count; ++i) {
      if (const std::size_t code = index_.likely(hashes[i]); code != HashIndex::kNone)
        __builtin_prefetch(&labels_[starts_[code]]);
    }
    for (std::size_t row = first; row < first + count; ++row) {
      const std::string_view label = label_at(row);
      const std::size_t code = index_.find_or_add(hashes[row - first], [&](std::size_t known) {
        const char* const start = labels_.data() + starts_[known];
        return *start == kind &&
               label == std::string_view(start + 1, starts_[known + 1] - starts_[known] - 1);
      });
      coded.codes[row] = static_cast<std::int32_t>(code);
      if (code + 1 < starts_.size()) continue;
      labels_.push_back(kind);
      labels_.insert(labels_.end(), label.begin(), label.end());
      starts_.push_back(labels_.size());
      coded.firsts.push_back(static_cast<std::int64_t>(row));
    }
  }
  return coded;
}

}  // namespace modeweave::detail
