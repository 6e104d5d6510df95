// The stages of one unit's dataflow, over the memory image of src/backends/fpga/image.hpp. N is
// float or unsigned. In C simulation they run one after another, with streams that have no bound.
#pragma once

#include <ap_int.h>
#include <hls_stream.h>

namespace modeweave_hls {

constexpr int kLanes = 16;
constexpr int kStrands = 8;
constexpr int kTileRows = 4096;
constexpr unsigned kBurst = 64;

using Word = ap_uint<512>;
using RowNumber = ap_uint<12>;

struct Span {
  unsigned at, words;
};

struct Tile {
  unsigned next;
  Span records, b, c, a;
  unsigned sides, load_after, compute_after;
};

// One of a record's indices. Every record has one on each stream, and then one marks the end.
struct Request {
  bool end, resting, changes, fresh;
  RowNumber row;
};

template <class N>
struct Row {
  N lanes[kLanes];
};

template <class To, class From>
To same_bits(From value) {
  union {
    From from;
    To to;
  } both{value};
  return both.to;
}

inline unsigned field(const Word& word, int n) { return word.range(32 * n + 31, 32 * n).to_uint(); }

inline Tile read_tile(const Word& word) {
  const auto span = [&](int n) { return Span{field(word, n), field(word, n + 1)}; };
  return {field(word, 0), span(1),        span(3),         span(5),
          span(7),        field(word, 9), field(word, 10), field(word, 11)};
}

inline void read_burst(const Word* bank, Span& span, hls::stream<Word>& out) {
  const unsigned words = span.words < kBurst ? span.words : kBurst;
  for (unsigned n = 0; n < words; ++n) {
#pragma HLS PIPELINE II = 1
    out.write(bank[span.at + n]);
  }
  span = {span.at + words, span.words - words};
}

// A port may have only one reader, so this tile's records and the next one's rows take turns.
inline void read_memory(const Word* bank, Span records, Span b, Span c,
                        hls::stream<Word>& to_decoder, hls::stream<Word>& to_b,
                        hls::stream<Word>& to_c) {
  while (records.words != 0 || b.words != 0 || c.words != 0) {
    read_burst(bank, records, to_decoder);
    for (int turn = 0; turn < 4; ++turn) {
      read_burst(bank, b, to_b);
      read_burst(bank, c, to_c);
    }
  }
}

inline void decode(unsigned words, hls::stream<Word>& in, hls::stream<Request>& is,
                   hls::stream<Request>& js, hls::stream<Request>& ks,
                   hls::stream<unsigned>& values) {
  struct Strand {
    bool resting;
    RowNumber i, j, k;
    unsigned value;
  } strands[kStrands] = {};
#pragma HLS ARRAY_PARTITION variable = strands complete
  Word rest = 0;
  bool need_word = true;
  for (unsigned turn = 0; words != 0 || !need_word; turn = (turn + 1) % kStrands) {
#pragma HLS PIPELINE II = 1
    if (need_word) {
      rest = in.read();
      --words;
    }
    const auto take = [&rest] {
      const unsigned half = rest.range(15, 0).to_uint();
      rest >>= 16;
      return half;
    };
    Strand& strand = strands[turn];
    const unsigned head = take();
    const bool i_changes = (head & 1) != 0;
    const unsigned i_step = i_changes ? take() : 0;
    if (i_changes) strand.resting = (i_step >> 13 & 1) != 0;
    strand.i += i_step;
    if ((head & 2) != 0) strand.j += take();
    strand.k += head >> 4;
    if ((head & 4) != 0) {
      strand.value = take();
      strand.value |= take() << 16;
    }
    need_word = (head & 8) != 0;
    is.write({false, strand.resting, i_changes, (i_step >> 12 & 1) != 0, strand.i});
    js.write({false, false, false, false, strand.j});
    ks.write({false, false, false, false, strand.k});
    values.write(strand.value);
  }
  const Request end{true, false, false, false, 0};
  is.write(end);
  js.write(end);
  ks.write(end);
}

// Owns a factor's two buffers. It serves this tile's rows from one while it fills the other.
inline void serve_rows(Word buffers[2][kTileRows], unsigned side, hls::stream<Request>& requests,
                       hls::stream<Word>& served, hls::stream<bool>& more, unsigned fill_side,
                       unsigned fill_rows, hls::stream<Word>& arriving) {
  bool serving = true;
  unsigned filled = 0;
  while (serving || filled < fill_rows) {
#pragma HLS PIPELINE II = 1
#pragma HLS DEPENDENCE variable = buffers inter false
    if (filled < fill_rows && !arriving.empty()) buffers[fill_side][filled++] = arriving.read();
    if (serving && !requests.empty()) {
      const Request request = requests.read();
      serving = !request.end;
      more.write(serving);
      if (serving) served.write(buffers[side][request.row.to_uint()]);
    }
  }
}

template <class N>
void multiply(hls::stream<Word>& b, hls::stream<bool>& more_b, hls::stream<Word>& c,
              hls::stream<bool>& more_c, hls::stream<unsigned>& values,
              hls::stream<Row<N>>& terms) {
  for (more_c.read(); more_b.read(); more_c.read()) {
#pragma HLS PIPELINE II = 1
    const Word left = b.read();
    const Word right = c.read();
    const N value = same_bits<N>(values.read());
    Row<N> term;
    for (int n = 0; n < kLanes; ++n) {
      term.lanes[n] = same_bits<N>(field(left, n)) * same_bits<N>(field(right, n)) * value;
    }
    terms.write(term);
  }
}

// Owns the output's two buffers. It adds to one while it drains the other. While a strand stays on
// one row, its last sum is forwarded in place of a read, so the adder has 8 cycles to finish.
template <class N>
void accumulate(Word buffers[2][kTileRows], unsigned side, hls::stream<Request>& requests,
                hls::stream<Row<N>>& terms, unsigned drain_side, unsigned drain_rows,
                hls::stream<Word>& leaving) {
  Word forwarded[kStrands];
  bool adding = true;
  unsigned drained = 0;
  for (unsigned turn = 0; adding || drained < drain_rows; turn = (turn + 1) % kStrands) {
#pragma HLS PIPELINE II = 1
#pragma HLS DEPENDENCE variable = buffers inter false
#pragma HLS DEPENDENCE variable = forwarded inter distance = 8 true
    if (drained < drain_rows) leaving.write(buffers[drain_side][drained++]);
    if (!adding) continue;
    const Request request = requests.read();
    adding = !request.end;
    if (!adding) continue;
    const Row<N> term = terms.read();
    if (request.resting) continue;
    Word& stored = buffers[side][request.row.to_uint()];
    Word sum = request.fresh ? Word(0) : request.changes ? stored : forwarded[turn];
    for (int n = 0; n < kLanes; ++n) {
      sum.range(32 * n + 31, 32 * n) =
          same_bits<unsigned>(same_bits<N>(field(sum, n)) + term.lanes[n]);
    }
    stored = forwarded[turn] = sum;
  }
}

inline void write_memory(Word* bank, Span span, hls::stream<Word>& in) {
  for (unsigned n = 0; n < span.words; ++n) {
#pragma HLS PIPELINE II = 1
    bank[span.at + n] = in.read();
  }
}

}  // namespace modeweave_hls
