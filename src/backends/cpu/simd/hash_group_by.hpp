// Hashing with no probing and no clearing, and so with no branch to mispredict. Every nonzero
// writes its place into its key's slot, last first, and then reads back the winner. Those that lost
// to another key go round again, under another hash.
#pragma once

#include "backends/cpu/simd/marks.hpp"

namespace modeweave::detail {
inline namespace MODEWEAVE_ISA {

// Vector gathers and scatters are slower than single loads and stores on most CPUs.
[[gnu::always_inline]] inline std::size_t one_at_a_time(std::size_t number) {
  asm("" : "+r"(number));
  return number;
}

template <class Slot, bool OneWord>
class Grouper {
 public:
  explicit Grouper(const HashGroupBy& grouping)
      : e_(grouping),
        table_(static_cast<Slot*>(grouping.table)),
        shift_(32 - grouping.table_bits) {}

  std::size_t run() {
    // A range of keys that fits the table has a slot for each, so no keys collide.
    const bool is_exact = OneWord && e_.range <= std::uint64_t{1} << e_.table_bits;
    if (is_exact) multiplier_ = 1U << shift_;
    const std::size_t losers = first_round();
    if (is_exact) return losers;
    std::size_t undecided = 0;
    std::size_t repeats = 0;
    for (std::size_t n = 0; n < losers; ++n) {
      const std::uint32_t place = e_.repeats[n];
      const std::uint32_t winner = e_.firsts[n];
      const std::size_t same = has_same_key(place, winner);
      e_.undecided[undecided] = e_.repeats[repeats] = place;
      e_.firsts[repeats] = winner;
      repeats += same;
      undecided += 1 - same;
    }
    while (undecided != 0) undecided = later_round(undecided, repeats);
    return repeats;
  }

 private:
  static constexpr std::size_t kChunk = 256;

  [[nodiscard]] std::size_t has_same_key(std::uint32_t a, std::uint32_t b) const {
    std::uint32_t difference = first_word_[a] ^ first_word_[b];
    for (std::size_t w = 1; !OneWord && w < e_.width; ++w)
      difference |= e_.words[w][a] ^ e_.words[w][b];
    return difference == 0 ? 1 : 0;
  }

  [[nodiscard]] std::uint32_t slot_of(std::uint32_t place) const {
    std::uint32_t hash = first_word_[place] * multiplier_;
    for (std::size_t w = 1; !OneWord && w < e_.width; ++w)
      hash = (hash + e_.words[w][place]) * multiplier_;
    return hash >> shift_;
  }

  // Returns how many nonzeros the chunk has.
  std::size_t hash_chunk(std::size_t first, std::uint32_t* __restrict slots) const {
    const std::size_t count = e_.count - first < kChunk ? e_.count - first : kChunk;
    for (std::size_t i = 0; i < count; ++i) slots[i] = first_word_[first + i] * multiplier_;
    for (std::size_t w = 1; !OneWord && w < e_.width; ++w) {
      for (std::size_t i = 0; i < count; ++i)
        slots[i] = (slots[i] + e_.words[w][first + i]) * multiplier_;
    }
    for (std::size_t i = 0; i < count; ++i) slots[i] >>= shift_;
    return count;
  }

  std::size_t first_round() {
    alignas(64) std::uint32_t slots[kChunk] = {};
    for (std::size_t chunk = ceil_div(e_.count, kChunk); chunk-- > 0;) {
      const std::size_t count = hash_chunk(chunk * kChunk, slots);
      const auto vote = [&](std::size_t i) {
        table_[one_at_a_time(slots[i])] = static_cast<Slot>(chunk * kChunk + i);
      };
      std::size_t end = count;
      while (end % 8 != 0) vote(--end);
      for (; end != 0; end -= 8) {
        for (std::size_t back = 1; back <= 8; ++back) vote(end - back);
      }
    }
    std::size_t losers = 0;
    for (std::uint32_t first = 0; first < e_.count; first += kChunk) {
      const std::size_t count = hash_chunk(first, slots);
#pragma GCC unroll 8
      for (std::size_t i = 0; i < count; ++i)
        slots[i] = static_cast<std::uint32_t>(one_at_a_time(table_[slots[i]]));
      for (std::uint32_t i = 0; i < count; i += 8) {
        const unsigned present = count - i < 8 ? (1U << (count - i)) - 1 : 255;
        const unsigned won = present & mark_own_places(slots + i, first + i);
        e_.is_first[(first + i) / 8] = static_cast<std::uint8_t>(won);
        list_eight(first + i, present ^ won, e_.repeats + losers);
        keep_eight(slots + i, present ^ won, e_.firsts + losers);
        losers += count_bits(present ^ won);
      }
    }
    return losers;
  }

  std::size_t later_round(std::size_t count, std::size_t& repeats) {
    multiplier_ = (multiplier_ * 0x2C9277B5U + 0xAC564B05U) | 1U;
    for (std::size_t n = count; n-- > 0;)
      table_[slot_of(e_.undecided[n])] = static_cast<Slot>(e_.undecided[n]);
    std::size_t undecided = 0;
    for (std::size_t n = 0; n < count; ++n) {
      const std::uint32_t place = e_.undecided[n];
      const std::uint32_t winner = table_[slot_of(place)];
      const std::size_t won = winner == place ? 1 : 0;
      const std::size_t same = has_same_key(place, winner);
      e_.is_first[place / 8] |= static_cast<std::uint8_t>(won << place % 8);
      e_.undecided[undecided] = e_.repeats[repeats] = place;
      e_.firsts[repeats] = winner;
      repeats += same - won;
      undecided += 1 - same;
    }
    return undecided;
  }

  const HashGroupBy e_;
  const std::uint32_t* const first_word_ = e_.words[0];
  Slot* const table_;
  const unsigned shift_;
  std::uint32_t multiplier_ = 0x9E3779B1U;
};

[[gnu::flatten]] inline std::size_t group_by_hash(const HashGroupBy& grouping) {
  const auto with = [&]<class Slot>(Slot) {
    return grouping.width == 1 ? Grouper<Slot, true>(grouping).run()
                               : Grouper<Slot, false>(grouping).run();
  };
  return grouping.count <= kMostShortSlots ? with(std::uint16_t{}) : with(std::uint32_t{});
}

}  // namespace MODEWEAVE_ISA
}  // namespace modeweave::detail
