#include "backends/fpga/row_cache.hpp"

#include <algorithm>
#include <numeric>

#include "core/shape.hpp"

namespace modeweave::detail::fpga {

RowCache::RowCache(std::span<const std::uint32_t> uses, std::size_t slots, bool has_stripes)
    : page_(std::min<std::size_t>(32, slots / 8)),
      ring_(uses.size() <= slots ? 0 : slots / 2),
      // One stripe is in use while the next loads, and other rows pass through as well.
      stripe_rows_(slots / 6 / page_ * page_),
      busy_end_(has_ring() ? slots - ring_ : round_up(uses.size(), page_)),
      stripes_end_(busy_end_),
      is_busy_(uses.size(), !has_ring()),
      places_(uses.size(), kNone),
      rows_(round_up(uses.size(), page_) + (has_stripes ? page_ : 0), kNone),
      loaded_at_(rows_.size()),
      now_(slots) {
  if (has_ring()) {
    constexpr std::uint32_t kLeastUsesInAStripe = 3;
    std::vector<std::uint32_t> busiest(uses.size());
    std::iota(busiest.begin(), busiest.end(), 0);
    std::ranges::stable_sort(busiest, std::greater{}, [&](std::uint32_t row) { return uses[row]; });
    for (std::size_t n = 0; n < busy_end_; ++n) is_busy_[busiest[n]] = true;
    for (; has_stripes && stripes_end_ < uses.size() &&
           uses[busiest[stripes_end_]] >= kLeastUsesInAStripe;
         ++stripes_end_)
      places_[rows_[stripes_end_] = busiest[stripes_end_]] =
          static_cast<std::uint32_t>(stripes_end_);
  }
  next_rare_ = round_up(stripes_end_, page_);
}

std::optional<RowCache::Load> RowCache::bring(std::uint32_t row, bool wants_stripe) {
  const bool is_new = places_[row] == kNone;
  if (is_new)
    rows_[places_[row] = static_cast<std::uint32_t>((is_busy_[row] ? next_busy_ : next_rare_)++)] =
        row;
  const std::size_t place = places_[row];
  const bool begins_page = is_new && place % page_ == 0;
  if (place < busy_end_)
    return begins_page ? std::optional(Load{place, place, page_}) : std::nullopt;
  // To use a row that is about to go would hold up the load that replaces it.
  if (now_ - loaded_at_[place] <= ring_ - ring_ / 8) return std::nullopt;

  const std::size_t count = begins_page || (wants_stripe && place < stripes_end_) ? page_ : 1;
  if (now_ % ring_ + count > ring_) now_ = round_up(now_, ring_);
  const Load load{place / count * count, busy_end_ + now_ % ring_, count};
  for (std::size_t n = 0; n < count; ++n) loaded_at_[load.place + n] = now_++;
  return load;
}

}  // namespace modeweave::detail::fpga
