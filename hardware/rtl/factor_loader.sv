// Brings in each tile's rows of B and then of C, once the sides that they replace are free.
module factor_loader
  import image_pkg::*;
(
    input  logic        clk,
    input  logic        reset,
    input  tile_t       tile,
    input  logic        tile_ready,
    output logic        take_tile,
    input  logic [31:0] tiles_computed,
    output logic        asking,
    output burst_t      burst,
    input  logic        granted,
    input  logic        arrived,
    output logic        load_b,
    output logic        load_c,
    output logic        side,
    output row_t        row
);
  enum logic [1:0] {
    ASK_B,
    ASK_C,
    FINISH
  } state;
  logic idle, begin_span;
  logic [ROW_BITS+1:0] received, b_rows, c_rows;

  assign b_rows = tile.b.words[ROW_BITS+1:0];
  assign c_rows = tile.c.words[ROW_BITS+1:0];
  assign begin_span = idle && (state == ASK_C ||
                               (state == ASK_B && tile_ready && tiles_computed >= tile.load_after));
  assign take_tile = state == FINISH && received == b_rows + c_rows;
  assign load_b = arrived && received < b_rows;
  assign load_c = arrived && !load_b;
  assign side = load_b ? tile.sides.b : tile.sides.c;
  assign row = ROW_BITS'(load_b ? received : received - b_rows);

  burst_splitter #(192) splitter (.span(state == ASK_B ? tile.b : tile.c), .retire(arrived), .*);

  always_ff @(posedge clk) begin
    if (begin_span) state <= state == ASK_B ? ASK_C : FINISH;
    if (arrived) received <= received + 1;
    if (reset || take_tile) begin
      state <= ASK_B;
      received <= 0;
    end
  end

  logic unused;
  assign unused = ^tile;
endmodule
