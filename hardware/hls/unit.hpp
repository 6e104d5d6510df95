// One unit: the read-compute-write pipeline over its list of tiles.
#pragma once

#include "stages.hpp"

namespace modeweave_hls {

// Loads one tile's rows, computes another tile, and stores a third's sums, all at once.
template <class N>
void overlap(Word* bank, Tile loaded, Tile computed, Tile stored, Word a[2][kTileRows],
             Word b[2][kTileRows], Word c[2][kTileRows]) {
#pragma HLS DATAFLOW
  hls::stream<Word> records, b_arriving, c_arriving, b_rows, c_rows, leaving;
  hls::stream<Request> is, js, ks;
  hls::stream<bool> more_b, more_c;
  hls::stream<unsigned> values;
  hls::stream<Row<N>> terms;
#pragma HLS STREAM variable = records depth = 256
#pragma HLS STREAM variable = is depth = 64
#pragma HLS STREAM variable = values depth = 64
  read_memory(bank, computed.records, loaded.b, loaded.c, records, b_arriving, c_arriving);
  decode(computed.records.words, records, is, js, ks, values);
  serve_rows(b, computed.sides >> 1 & 1, js, b_rows, more_b, loaded.sides >> 1 & 1, loaded.b.words,
             b_arriving);
  serve_rows(c, computed.sides >> 2 & 1, ks, c_rows, more_c, loaded.sides >> 2 & 1, loaded.c.words,
             c_arriving);
  multiply<N>(b_rows, more_b, c_rows, more_c, values, terms);
  accumulate<N>(a, computed.sides & 1, is, terms, stored.sides & 1, stored.a.words, leaving);
  write_memory(bank, stored.a, leaving);
}

// `Unit` gives each unit buffers of its own.
template <class N, int Unit>
void run_unit(Word* bank) {
  static Word a[2][kTileRows], b[2][kTileRows], c[2][kTileRows];
#pragma HLS ARRAY_PARTITION variable = a complete dim = 1
#pragma HLS BIND_STORAGE variable = a type = ram_s2p impl = uram
#pragma HLS BIND_STORAGE variable = b type = ram_s2p impl = uram
#pragma HLS BIND_STORAGE variable = c type = ram_s2p impl = uram
  const Tile none = {};
  Tile upcoming = read_tile(bank[0]);
  Tile ready = none;
  Tile finished = none;
  bool has_upcoming = true;
  bool has_ready = false;
  unsigned tiles_computed = 0;
  unsigned stores_finished = 0;
  while (has_upcoming || has_ready || finished.a.words != 0) {
    const bool computes = has_ready && stores_finished >= ready.compute_after;
    const bool loads =
        has_upcoming && computes == has_ready && tiles_computed >= upcoming.load_after;
    overlap<N>(bank, loads ? upcoming : none, computes ? ready : none, finished, a, b, c);
    stores_finished += finished.a.words != 0 ? 1 : 0;
    tiles_computed += computes ? 1 : 0;
    finished = computes ? ready : none;
    has_ready = loads || (has_ready && !computes);
    if (!loads) continue;
    ready = upcoming;
    has_upcoming = ready.next != 0;
    if (has_upcoming) upcoming = read_tile(bank[ready.next]);
  }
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
