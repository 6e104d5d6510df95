// The rows that are on chip, and the lanes. Each cycle has a record or a pause, and it never stalls.
module datapath
  import image_pkg::*;
#(
    parameter int SLOTS   = 8192,
    parameter bit INTEGER = 0
) (
    input  logic           clk,
    input  logic           reset,
    input  record_t        record,
    input  logic    [31:0] value,
    input  logic           valid,
    input  logic           load_b,
    input  logic           load_c,
    input  slot_t          load_slot,
    input  word_t          loaded,
    output logic           finished,
    output word_t          sums
);
  localparam int BITS = $clog2(SLOTS);
  // Cycles from a record's arrival, of which two go on reading its rows.
  localparam int SCALING_DUE = 7, ADDING_DUE = 14, SUM_READY = 24;

  word_t b_read, c_read, b_row, c_row;
  row_memory #(SLOTS) b (
      .clk,
      .write(load_b),
      .write_row(load_slot[BITS-1:0]),
      .written(loaded),
      .read_row(record.b[BITS-1:0]),
      .read(b_read)
  );
  row_memory #(SLOTS) c (
      .clk,
      .write(load_c),
      .write_row(load_slot[BITS-1:0]),
      .written(loaded),
      .read_row(record.c[BITS-1:0]),
      .read(c_read)
  );

  logic [31:0] due_value;
  logic pauses, takes_carry, adds, begins_row;
  logic [SUM_READY-1:0] ending;
  delay #(34, SCALING_DUE) scaling (
      .clk,
      .in ({value, !valid, !valid || record.takes_carry}),
      .out({due_value, pauses, takes_carry})
  );
  delay #(2, ADDING_DUE) adding (
      .clk,
      .in ({valid && record.adds, valid && record.begins_row}),
      .out({adds, begins_row})
  );
  assign finished = ending[SUM_READY-1];

  always_ff @(posedge clk) begin
    ending <= reset ? '0 : {ending[SUM_READY-2:0], valid && record.ends_row};
    b_row  <= b_read;
    c_row  <= c_read;
  end

  for (genvar n = 0; n < LANES; n++) begin : g_lanes
    lane #(INTEGER) column (.b(b_row[32*n+:32]), .c(c_row[32*n+:32]), .value(due_value), .sum(sums[32*n+:32]), .*);
  end

  logic unused;
  assign unused = ^{load_slot, record};
endmodule
