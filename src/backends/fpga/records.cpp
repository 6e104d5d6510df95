#include "backends/fpga/records.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace modeweave::detail::fpga {
namespace {

using Strand = std::vector<Entry>;

// Whole rows, longest first, each to the strand that is shortest so far.
std::array<Strand, kStrands> deal_rows(std::span<const Entry> entries) {
  std::vector<std::span<const Entry>> rows;
  for (auto first = entries.begin(); first != entries.end();) {
    const auto last =
        std::find_if(first, entries.end(), [&](const Entry& e) { return e.i != first->i; });
    rows.emplace_back(std::exchange(first, last), last);
  }
  std::ranges::stable_sort(rows, std::greater(), &std::span<const Entry>::size);
  std::array<Strand, kStrands> strands;
  for (const auto row : rows) {
    Strand& shortest = *std::ranges::min_element(strands, {}, &Strand::size);
    shortest.insert(shortest.end(), row.begin(), row.end());
  }
  // With the longest first, the others need no rests in the last round.
  std::ranges::stable_sort(strands, std::greater(), &Strand::size);
  return strands;
}

class RecordWriter {
 public:
  explicit RecordWriter(std::vector<Word>& out) : out_(out) {}

  void add(const Entry& last, const Entry& entry, bool i_changes, unsigned i_flags) {
    const auto increment = [](unsigned from, unsigned to) { return (to - from) % kMostTileRows; };
    const bool j_changes = entry.j != last.j;
    const bool value_changes = entry.value != last.value;
    if (used_ + 1 + i_changes + j_changes + 2 * value_changes > halves_.size()) finish_word();
    head_ = used_;
    put(increment(last.k, entry.k) << 4 | value_changes << 2 | j_changes << 1 | i_changes);
    if (i_changes) put(increment(last.i, entry.i) | i_flags);
    if (j_changes) put(increment(last.j, entry.j));
    if (!value_changes) return;
    put(entry.value);
    put(entry.value >> 16);
  }

  void finish_word() {
    if (used_ == 0) return;
    halves_[head_] |= kLastInWord;
    std::memcpy(out_.emplace_back().lanes.data(), halves_.data(), sizeof(Word));
    halves_ = {};
    used_ = 0;
  }

  static constexpr unsigned kFresh = 1 << 12;
  static constexpr unsigned kResting = 1 << 13;

 private:
  static constexpr unsigned kLastInWord = 1 << 3;

  void put(std::size_t half) { halves_[used_++] = static_cast<std::uint16_t>(half); }

  std::vector<Word>& out_;
  std::array<std::uint16_t, 2 * kLanes> halves_{};
  std::size_t used_ = 0;
  std::size_t head_ = 0;
};

}  // namespace

void encode_records(std::span<const Entry> entries, std::vector<bool>& started,
                    std::vector<Word>& out) {
  const std::array<Strand, kStrands> strands = deal_rows(entries);
  std::array<Entry, kStrands> last{};
  RecordWriter writer(out);
  for (std::size_t round = 0; round < strands[0].size(); ++round) {
    for (std::size_t s = 0; s < kStrands; ++s) {
      if (round < strands[s].size()) {
        const Entry& entry = strands[s][round];
        writer.add(last[s], entry, round == 0 || entry.i != last[s].i,
                   started[entry.i] ? 0 : RecordWriter::kFresh);
        started[entry.i] = true;
        last[s] = entry;
      } else if (round + 1 < strands[0].size()) {
        writer.add(last[s], last[s], round == strands[s].size(), RecordWriter::kResting);
      }
    }
  }
  writer.finish_word();
}

}  // namespace modeweave::detail::fpga
