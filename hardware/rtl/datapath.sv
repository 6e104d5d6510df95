// The on-chip tiles of the three matrices, each with two sides, and the lanes between them. It
// takes a nonzero in any cycle, and never stalls.
module datapath
  import image_pkg::*;
#(
    parameter int TILE_ROWS = 4096,
    parameter bit INTEGER   = 0
) (
    input  logic     clk,
    input  logic     reset,
    input  sides_t   sides,       // Steady while busy.
    input  nonzero_t nonzero,
    input  logic     valid,
    output logic     busy,
    // The loader's port.
    input  logic     load_b,
    input  logic     load_c,
    input  logic     load_side,
    input  row_t     load_row,
    input  word_t    loaded,
    // The storer's port, which takes two cycles.
    input  logic     storing,
    input  logic     store_side,
    input  row_t     store_row,
    output word_t    stored
);
  localparam int BITS = $clog2(TILE_ROWS);
  // Cycles from a nonzero's arrival. A sum is written 7 after it is read, which is under STRANDS.
  localparam int VALUE_DUE = 5, SUM_READ = 6, SUM_WRITTEN = 13;

  word_t b_read, c_read, b_row, c_row, so_far, sums;
  word_t a_read[2];

  row_memory #(2 * TILE_ROWS) b (
      .clk,
      .write(load_b),
      .write_row({load_side, load_row[BITS-1:0]}),
      .written(loaded),
      .read_row({sides.b, nonzero.j[BITS-1:0]}),
      .read(b_read)
  );
  row_memory #(2 * TILE_ROWS) c (
      .clk,
      .write(load_c),
      .write_row({load_side, load_row[BITS-1:0]}),
      .written(loaded),
      .read_row({sides.c, nonzero.k[BITS-1:0]}),
      .read(c_read)
  );

  logic [31:0] value;
  logic [BITS-1:0] row_read, row_written;
  logic fresh;
  logic [SUM_WRITTEN:1] in_flight;
  delay #(32, VALUE_DUE) value_delay (.clk, .in(nonzero.value), .out(value));
  delay #(1, SUM_READ + 1) fresh_delay (.clk, .in(nonzero.fresh), .out(fresh));
  delay #(BITS, SUM_READ) read_delay (.clk, .in(nonzero.i[BITS-1:0]), .out(row_read));
  delay #(BITS, SUM_WRITTEN - SUM_READ) write_delay (.clk, .in(row_read), .out(row_written));
  assign busy = |in_flight;

  for (genvar side = 0; side < 2; side++) begin : g_sums
    row_memory #(TILE_ROWS) a (
        .clk,
        .write(in_flight[SUM_WRITTEN] && sides.a == 1'(side)),
        .write_row(row_written),
        .written(sums),
        .read_row(storing && store_side == 1'(side) ? store_row[BITS-1:0] : row_read),
        .read(a_read[side])
    );
  end

  always_ff @(posedge clk) begin
    in_flight <= reset ? '0 : {in_flight[SUM_WRITTEN-1:1], valid};
    b_row <= b_read;
    c_row <= c_read;
    so_far <= fresh ? '0 : a_read[sides.a];
    stored <= a_read[store_side];
  end

  for (genvar n = 0; n < LANES; n++) begin : g_lanes
    lane #(INTEGER) column (
        .clk,
        .b(b_row[32*n+:32]),
        .c(c_row[32*n+:32]),
        .value,
        .so_far(so_far[32*n+:32]),
        .sum(sums[32*n+:32])
    );
  end

  logic unused;
  assign unused = ^{sides.unused, load_row, store_row, nonzero};
endmodule
