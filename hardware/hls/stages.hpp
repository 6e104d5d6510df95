// The stages of one unit's dataflow, over the memory image of src/backends/fpga/image.hpp. N is
// float or unsigned. In C simulation they run one after another, with streams that have no bound.
#pragma once

#include <ap_int.h>
#include <hls_stream.h>

namespace modeweave_hls {

constexpr int kLanes = 16;
constexpr int kAccumulators = 9;
constexpr int kSlots = 8192;
constexpr unsigned kBurst = 16;

using Word = ap_uint<512>;

struct Span {
  unsigned at, bursts;
};

struct Header {
  Span fetches, records, values, sums;
};

enum RecordBit { kTakesValue = 26, kTakesCarry, kAdds, kBeginsRow, kEndsRow, kIsLastRecord };
enum FetchBit { kGoesToC = 19, kIsLastFetch, kIsPresent, kLead };

struct Arrival {
  Word row;
  unsigned slot, lead;
  bool goes_to_c, ends_tile;
};

inline bool has(unsigned item, int bit) { return (item >> bit & 1) != 0; }
inline unsigned field(const Word& word, unsigned n) {
  const int first = 32 * static_cast<int>(n);
  return word.range(first + 31, first).to_uint();
}

template <class To, class From>
To same_bits(From value) {
  union {
    From from;
    To to;
  } both{value};
  return both.to;
}

// Sends on the rows of one tile. Returns false if the fetches had run out.
inline bool fetch_tile(const Word* bank, Span fetches, Word held[kBurst], unsigned& item,
                       hls::stream<Arrival>& arrivals) {
  for (unsigned fetch = 0; !has(fetch, kIsLastFetch); item += 2) {
    if (item == fetches.bursts * kBurst * kLanes) return false;
    for (unsigned n = 0; item % (kBurst * kLanes) == 0 && n < kBurst; ++n) {
#pragma HLS PIPELINE II = 1
      held[n] = bank[fetches.at + item / kLanes + n];
    }
    const unsigned at = field(held[item / kLanes % kBurst], item % kLanes);
    fetch = field(held[item / kLanes % kBurst], item % kLanes + 1);
    if (!has(fetch, kIsPresent)) return false;
    const unsigned last = fetch / kSlots % 64;
    for (unsigned n = 0; n <= last; ++n) {
#pragma HLS PIPELINE II = 1
      arrivals.write({bank[at + n], fetch % kSlots + n, fetch >> kLead, has(fetch, kGoesToC),
                      has(fetch, kIsLastFetch) && n == last});
    }
  }
  return true;
}

// A port may have only one reader. After each burst of records come their values and their tiles'
// rows, so nothing waits in a stream for what has yet to be read.
inline void read_memory(const Word* bank, Header header, hls::stream<Word>& records,
                        hls::stream<Word>& values, hls::stream<Arrival>& arrivals) {
  Word fetches[kBurst];
  unsigned next_fetch = 0;
  unsigned tiles_owed = 1;
  unsigned values_taken = 0;
  unsigned value_words = 0;
  for (unsigned burst = 0; burst < header.records.bursts; ++burst) {
    for (unsigned n = 0; n < kBurst; ++n) {
#pragma HLS PIPELINE II = 1
      const Word word = bank[header.records.at + burst * kBurst + n];
      records.write(word);
      for (unsigned lane = 0; lane < kLanes; ++lane) {
        values_taken += field(word, lane) >> kTakesValue & 1;
        tiles_owed += field(word, lane) >> kIsLastRecord;
      }
    }
    for (; value_words * kLanes < values_taken; ++value_words) {
#pragma HLS PIPELINE II = 1
      values.write(bank[header.values.at + value_words]);
    }
    while (tiles_owed != 0 && fetch_tile(bank, header.fetches, fetches, next_fetch, arrivals))
      --tiles_owed;
  }
}

template <class N>
void take_turn(unsigned record, const Word& b, const Word& c, N value, N terms[kLanes],
               N sums[kLanes], hls::stream<Word>& leaving) {
#pragma HLS INLINE
  Word sum = 0;
  for (int n = 0; n < kLanes; ++n) {
    terms[n] = same_bits<N>(field(b, n)) * same_bits<N>(field(c, n)) *
               (has(record, kTakesCarry) ? terms[n] : value);
    sums[n] = (has(record, kBeginsRow) ? 0 : sums[n]) + (has(record, kAdds) ? terms[n] : 0);
    sum.range(32 * n + 31, 32 * n) = same_bits<unsigned>(sums[n]);
  }
  if (has(record, kEndsRow)) leaving.write(sum);
}

// Owns the rows that are on chip. Each cycle it may store one, and compute one record.
template <class N>
void compute(Header header, Word b[kSlots], Word c[kSlots], hls::stream<Word>& records,
             hls::stream<Word>& values, hls::stream<Arrival>& arrivals,
             hls::stream<Word>& leaving) {
  N terms[kAccumulators][kLanes] = {};
  N sums[kAccumulators][kLanes] = {};
#pragma HLS ARRAY_PARTITION variable = terms complete dim = 2
#pragma HLS ARRAY_PARTITION variable = sums complete dim = 2
  Arrival arrival = {0, 0, 0, false, false};
  Word record_word = 0;
  Word value_word = 0;
  bool has_arrival = false;
  bool has_word = false;
  unsigned tiles = 0;  // Loaded, and not yet computed.
  unsigned sums_left = header.sums.bursts * kBurst;
  unsigned values_taken = 0;
  unsigned accumulator = 0;
  N value = 0;
  for (unsigned item = 0; item < header.records.bursts * kBurst * kLanes;) {
#pragma HLS PIPELINE II = 1
#pragma HLS DEPENDENCE variable = terms inter distance = 9 true
#pragma HLS DEPENDENCE variable = sums inter distance = 9 true
    if (!has_arrival) has_arrival = arrivals.read_nb(arrival);
    if (has_arrival && tiles <= arrival.lead) {
      (arrival.goes_to_c ? c : b)[arrival.slot] = arrival.row;
      tiles += arrival.ends_tile ? 1 : 0;
      has_arrival = false;
    }
    if (!has_word) has_word = records.read_nb(record_word);
    if (!has_word || (tiles == 0 && sums_left != 0)) continue;
    const unsigned record = field(record_word, item % kLanes);
    has_word = ++item % kLanes != 0;
    if (has(record, kTakesValue)) {
      if (values_taken % kLanes == 0) value_word = values.read();
      value = same_bits<N>(field(value_word, values_taken++ % kLanes));
    }
    take_turn(record, b[record / kSlots % kSlots], c[record % kSlots], value, terms[accumulator],
              sums[accumulator], leaving);
    accumulator = accumulator == kAccumulators - 1 ? 0 : accumulator + 1;
    sums_left -= has(record, kEndsRow) ? 1 : 0;
    tiles -= has(record, kIsLastRecord) ? 1 : 0;
  }
}

inline void write_memory(Word* bank, Span span, hls::stream<Word>& in) {
  for (unsigned n = 0; n < span.bursts * kBurst; ++n) {
#pragma HLS PIPELINE II = 1
    bank[span.at + n] = in.read();
  }
}

}  // namespace modeweave_hls
