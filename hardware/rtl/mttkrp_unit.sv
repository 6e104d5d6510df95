// Follows one list of tiles. Loading, streaming, computing and storing each run at their own pace,
// and wait on one another only through the counts that the host put in each tile.
module mttkrp_unit
  import image_pkg::*;
#(
    parameter int TILE_ROWS = 4096,
    parameter bit INTEGER   = 0
) (
    input  logic                    clk,
    input  logic                    reset,           // It starts as this falls.
    input  logic      [       31:0] first_tile,
    output logic                    done,
    output activity_t               activity,
    output logic      [READERS-1:0] read_asking,
    output burst_t    [READERS-1:0] read_burst,
    input  logic      [READERS-1:0] read_granted,
    input  logic      [READERS-1:0] arrived,
    input  word_t                   arriving,
    output logic                    write_asking,
    output burst_t                  write_burst,
    input  logic                    write_granted,
    output word_t                   leaving,
    output logic                    leaving_ready,
    input  logic                    take_leaving
);
  localparam int RECORD_WORDS = 256;
  localparam int LOADER = 0, STREAMER = 1, COMPUTER = 2;

  // Each tile goes to three queues. Only one is asked for at a time, as it names the next.
  tile_t incoming, tiles[3];
  logic [2:0] tiles_full, tile_ready, take_tile;
  logic [31:0] next_tile;
  logic want_tile;

  assign incoming = arriving[$bits(tile_t)-1:0];
  assign read_asking[TILE_READER] = want_tile && tiles_full == 0 && !reset;
  assign read_burst[TILE_READER] = {next_tile, 6'b0};

  always_ff @(posedge clk) begin
    if (read_granted[TILE_READER]) want_tile <= 0;
    if (arrived[TILE_READER]) {want_tile, next_tile} <= {incoming.next != 0, incoming.next};
    if (reset) {want_tile, next_tile} <= {1'b1, first_tile};
  end

  for (genvar n = 0; n < 3; n++) begin : g_queues
    fifo #($bits(tile_t), 4) queue (
        .push(arrived[TILE_READER]),
        .in(incoming),
        .full(tiles_full[n]),
        .pop(take_tile[n]),
        .head(tiles[n]),
        .filled(tile_ready[n]),
        .*
    );
  end

  logic [31:0] tiles_loaded, tiles_computed, stores_finished;
  logic load_b, load_c, load_side;
  row_t load_row;
  factor_loader loader (
      .tile(tiles[LOADER]),
      .tile_ready(tile_ready[LOADER]),
      .take_tile(take_tile[LOADER]),
      .asking(read_asking[FACTOR_READER]),
      .burst(read_burst[FACTOR_READER]),
      .granted(read_granted[FACTOR_READER]),
      .arrived(arrived[FACTOR_READER]),
      .side(load_side),
      .row(load_row),
      .*
  );

  word_t word;
  logic streamer_idle, word_ready, take_word, unused_full;
  assign take_tile[STREAMER] = tile_ready[STREAMER] && streamer_idle;
  burst_splitter #(RECORD_WORDS) streamer (
      .begin_span(take_tile[STREAMER]),
      .span(tiles[STREAMER].records),
      .idle(streamer_idle),
      .asking(read_asking[RECORD_READER]),
      .burst(read_burst[RECORD_READER]),
      .granted(read_granted[RECORD_READER]),
      .retire(take_word),
      .*
  );
  fifo #($bits(word_t), RECORD_WORDS) words (
      .push(arrived[RECORD_READER]),
      .in(arriving),
      .full(unused_full),
      .pop(take_word),
      .head(word),
      .filled(word_ready),
      .*
  );

  tile_t tile;
  nonzero_t nonzero;
  word_t stored;
  row_t store_row;
  logic computing, factors_ready, begin_tile, decoder_idle, valid, busy, drained, all_computed;
  logic storing, store_side, store_finished;

  assign tile = tiles[COMPUTER];
  assign factors_ready = tile_ready[COMPUTER] && tiles_loaded != tiles_computed;
  assign begin_tile = !computing && factors_ready && stores_finished >= tile.compute_after;
  // The next tile may put a row in another strand, so the pipeline drains first.
  assign drained = computing && decoder_idle && !busy;
  assign take_tile[COMPUTER] = drained && (tile.a.words == 0 || !storing);
  assign done = all_computed && !storing;

  record_decoder decoder (.tile_words(tile.records.words), .idle(decoder_idle), .*);
  datapath #(TILE_ROWS, INTEGER) data (.sides(tile.sides), .loaded(arriving), .*);
  row_storer storer (
      .begin_store(take_tile[COMPUTER] && tile.a.words != 0),
      .span(tile.a),
      .from_side(tile.sides.a),
      .finished(store_finished),
      .side(store_side),
      .row(store_row),
      .asking(write_asking),
      .burst(write_burst),
      .granted(write_granted),
      .word(leaving),
      .word_ready(leaving_ready),
      .take_word(take_leaving),
      .*
  );

  always_ff @(posedge clk) begin
    if (take_tile[LOADER]) tiles_loaded <= tiles_loaded + 1;
    if (store_finished) stores_finished <= stores_finished + 1;
    if (begin_tile) computing <= 1;
    if (take_tile[COMPUTER]) begin
      computing <= 0;
      tiles_computed <= tiles_computed + 1;
      all_computed <= tile.next == 0;
    end
    if (reset) {tiles_loaded, tiles_computed, stores_finished, computing, all_computed} <= '0;
  end

  always_comb begin
    if (valid) activity = COMPUTING;
    else if (done || (computing && !drained)) activity = STALLED;
    else if (all_computed || factors_ready) activity = STORING;
    else activity = LOADING;
  end

  logic unused;
  assign unused = ^{tile, tiles[STREAMER]};
endmodule
