// Reads its header, and then its three streams. Loading, computing and storing each run at their own
// pace, and wait on one another only through counts of tiles and of sums.
module mttkrp_unit
  import image_pkg::*;
#(
    parameter int SLOTS   = 8192,
    parameter bit INTEGER = 0
) (
    input  logic                    clk,
    input  logic                    reset,          // It starts as this falls.
    input  logic      [       31:0] header_at,
    output logic                    done,
    output activity_t               activity,
    output logic      [READERS-1:0] read_asking,
    output burst_t    [READERS-1:0] read_burst,
    input  logic      [READERS-1:0] read_granted,
    input  logic      [READERS-1:0] arrived,
    input  word_t                   arriving,
    output logic                    write_asking,
    output logic      [       31:0] write_at,
    input  logic                    write_granted,
    output word_t                   leaving,
    output logic                    leaving_ready,
    input  logic                    take_leaving
);
  header_t header;
  span_t [2:0] spans;
  logic wants_header;
  assign header = arriving[$bits(header_t)-1:0];
  assign spans = {header.values, header.records, header.fetches};
  assign read_asking[HEADER] = wants_header;
  assign read_burst[HEADER] = {header_at, 6'b0};

  logic [2:0][31:0] items;
  logic [2:0] filled;
  logic pop_fetch, issue, pop_value;
  for (genvar n = 0; n < 3; n++) begin : g_streams
    stream_reader reader (
        .start(arrived[HEADER]),
        .span(spans[n]),
        .asking(read_asking[n]),
        .burst(read_burst[n]),
        .granted(read_granted[n]),
        .arrived(arrived[n]),
        .item(items[n]),
        .filled(filled[n]),
        .pop(n == FETCHES ? pop_fetch : n == RECORDS ? issue : pop_value),
        .*
    );
  end

  logic tile_loaded, tile_computed, load_b, load_c;
  slot_t load_slot;
  word_t loaded;
  row_loader loader (
      .item(items[FETCHES]),
      .filled(filled[FETCHES]),
      .pop(pop_fetch),
      .asking(read_asking[ROWS]),
      .burst(read_burst[ROWS]),
      .granted(read_granted[ROWS]),
      .arrived(arrived[ROWS]),
      .*
  );

  record_t next, record;
  word_t sums;
  logic [31:0] value;
  logic [10:0] tiles;  // Loaded, and not yet computed.
  logic [3:0] paused;
  logic has_turn, has_tile, has_room, valid, finished, ends_tile;

  assign next = items[RECORDS];
  assign issue = has_turn && has_tile && has_room && filled[RECORDS] &&
      (filled[VALUES] || !next.takes_value);
  assign pop_value = issue && next.takes_value;
  assign ends_tile = valid && record.ends_tile;

  datapath #(SLOTS, INTEGER) data (.*);
  row_storer storer (
      .start(arrived[HEADER]),
      .span(header.sums),
      .promised(valid && record.ends_row),
      .asking(write_asking),
      .at(write_at),
      .granted(write_granted),
      .word(leaving),
      .word_ready(leaving_ready),
      .take_word(take_leaving),
      .*
  );

  always_ff @(posedge clk) begin
    if (read_granted[HEADER]) wants_header <= 0;
    loaded <= arriving;
    {valid, record} <= {issue, next};
    if (pop_value) value <= items[VALUES];
    // A pause lasts whole rounds, so that each record meets its own accumulator's sum.
    paused <= issue || paused == 4'(ACCUMULATORS - 1) ? 0 : paused + 1;
    has_turn <= issue || paused == 4'(ACCUMULATORS - 1);
    tiles <= tiles + 11'(tile_loaded) - 11'(ends_tile);
    // The count lags the last two records, which may each have ended a tile.
    has_tile <= tiles[10:2] != 0 || tiles[1:0] > 2'(ends_tile) + 2'(issue && next.ends_tile);
    tile_computed <= ends_tile;
    if (reset) {wants_header, valid, paused, has_turn, tiles, has_tile, tile_computed} <= {1'b1, 19'b0};
  end

  always_comb begin
    if (valid) activity = COMPUTING;
    else if (!has_room) activity = STORING;
    else if (!has_tile && filled[RECORDS] && !done) activity = LOADING;
    else activity = STALLED;
  end
endmodule
