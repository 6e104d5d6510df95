// Decides where each row of one side of a unit lies in the card's memory, and in which slot.
//
// If the rows do not all fit, the busiest keep half the slots, and the rest pass through a ring in
// the other half. Rows lie in memory in the order of their first use, so that use comes in a burst.
// With stripes, the rows that are used often lie by falling use instead.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/fpga/image.hpp"

namespace modeweave::detail::fpga {

class RowCache {
 public:
  static constexpr std::uint32_t kNone = UINT32_MAX;
  struct Load {
    std::size_t place, slot, count;
  };

  RowCache(std::span<const std::uint32_t> uses, std::size_t slots, bool has_stripes);

  [[nodiscard]] bool has_ring() const { return ring_ != 0; }
  [[nodiscard]] std::size_t stripe_rows() const { return stripe_rows_; }
  // From 1, or 0 for a row that is in none.
  [[nodiscard]] std::size_t stripe_of(std::uint32_t row) const {
    const std::size_t place = places_[row];
    return place >= busy_end_ && place < stripes_end_ ? 1 + (place - busy_end_) / stripe_rows_ : 0;
  }

  // What must be loaded, if the row is not on chip. `wants_stripe` says that its neighbours in its
  // stripe will soon be used too.
  std::optional<Load> bring(std::uint32_t row, bool wants_stripe);
  [[nodiscard]] std::size_t slot_of(std::uint32_t row) const {
    const std::size_t place = places_[row];
    return place < busy_end_ ? place : busy_end_ + (loaded_at_[place] & (ring_ - 1));
  }
  // The row at each place in memory, or kNone.
  [[nodiscard]] const std::vector<std::uint32_t>& rows() const { return rows_; }

 private:
  std::size_t page_, ring_, stripe_rows_, busy_end_, stripes_end_;
  std::size_t next_busy_ = 0, next_rare_;
  std::vector<bool> is_busy_;
  std::vector<std::uint32_t> places_, rows_;
  // Counted in slots that the ring has given out. Zero is never.
  std::vector<std::uint64_t> loaded_at_;
  std::uint64_t now_;
};

}  // namespace modeweave::detail::fpga
