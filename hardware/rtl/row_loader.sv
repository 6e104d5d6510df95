// Fetches factors' rows into the slots that the host chose, as far ahead of their use as it allows.
module row_loader
  import image_pkg::*;
(
    input  logic          clk,
    input  logic          reset,
    input  logic   [31:0] item,
    input  logic          filled,
    output logic          pop,
    input  logic          tile_computed,
    output logic          tile_loaded,
    output logic          asking,
    output burst_t        burst,
    input  logic          granted,
    input  logic          arrived,
    // These follow a word's arrival by one cycle.
    output logic          load_b,
    output logic          load_c,
    output slot_t         load_slot
);
  // These keep the streams from waiting long behind rows.
  localparam int MOST_BURSTS = 32, MOST_WORDS = 128;

  logic [31:0] address, at;
  fetch_t fetch;
  arrival_t arrival;
  logic has_address, has_fetch, allowed, launch, ends_burst, unused_filled;
  logic [10:0] lead;  // Tiles that have been asked for and not yet computed.
  logic [7:0] words_open;
  logic [5:0] bursts_open, beat;

  assign pop = filled && !(has_address && has_fetch);
  assign launch = allowed && !asking;
  assign ends_burst = arrived && beat == arrival.last;

  fifo #($bits(arrival_t), MOST_BURSTS) arrivals (
      .push(launch),
      .in(fetch.arrival),
      .pop(ends_burst),
      .head(arrival),
      .filled(unused_filled),
      .*
  );

  always_ff @(posedge clk) begin
    if (pop) has_address <= !has_address;
    if (!has_address) address <= item;
    if (!has_fetch) {at, fetch} <= {address, item};
    has_fetch <= has_fetch ? fetch.present && !launch : filled && has_address;
    allowed <= has_fetch && fetch.present && !launch && lead <= {1'b0, fetch.lead} &&
        words_open < 8'(MOST_WORDS) && bursts_open < 6'(MOST_BURSTS);

    asking <= launch || (asking && !granted);
    if (!asking) burst <= {at, fetch.arrival.last};
    lead <= lead + 11'(launch && fetch.arrival.ends_tile) - 11'(tile_computed);
    words_open <= words_open + (launch ? {2'b0, fetch.arrival.last} + 8'd1 : 8'd0) - 8'(load_b || load_c);
    bursts_open <= bursts_open + 6'(launch) - 6'(ends_burst);

    if (arrived) beat <= ends_burst ? 0 : beat + 1;
    load_b <= arrived && !arrival.to_c;
    load_c <= arrived && arrival.to_c;
    load_slot <= arrival.slot + SLOT_BITS'(beat);
    tile_loaded <= ends_burst && arrival.ends_tile;
    if (reset) begin
      {has_address, has_fetch, allowed, asking, lead, words_open, bursts_open} <= '0;
      {beat, load_b, load_c, tile_loaded} <= '0;
    end
  end
endmodule
