// One unit: reading, computing and writing, all at once.
#pragma once

#include "stages.hpp"

namespace modeweave_hls {

template <class N>
void overlap(Word* bank, Header header, Word b[kSlots], Word c[kSlots]) {
#pragma HLS DATAFLOW
  hls::stream<Word> records, values, leaving;
  hls::stream<Arrival> arrivals;
#pragma HLS STREAM variable = records depth = 64
#pragma HLS STREAM variable = values depth = 64
#pragma HLS STREAM variable = arrivals depth = 64
#pragma HLS STREAM variable = leaving depth = 64
  read_memory(bank, header, records, values, arrivals);
  compute<N>(header, b, c, records, values, arrivals, leaving);
  write_memory(bank, header.sums, leaving);
}

// `Unit` gives each unit memories of its own.
template <class N, int Unit>
void run_unit(Word* bank) {
  static Word b[kSlots], c[kSlots];
#pragma HLS BIND_STORAGE variable = b type = ram_s2p impl = uram
#pragma HLS BIND_STORAGE variable = c type = ram_s2p impl = uram
  const Word word = bank[0];
  const auto span = [&](unsigned n) { return Span{field(word, n), field(word, n + 1)}; };
  overlap<N>(bank, {span(0), span(2), span(4), span(6)}, b, c);
}

// Four units, each on a channel of its own.
template <class N>
void run_units(Word* bank0, Word* bank1, Word* bank2, Word* bank3) {
#pragma HLS DATAFLOW
  run_unit<N, 0>(bank0);
  run_unit<N, 1>(bank1);
  run_unit<N, 2>(bank2);
  run_unit<N, 3>(bank3);
}

}  // namespace modeweave_hls
