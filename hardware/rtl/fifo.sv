// Its head is in a register, and is there while `filled`. Its user keeps it from overflowing.
module fifo #(
    parameter int WIDTH = 1,
    parameter int DEPTH = 4   // A power of two.
) (
    input  logic             clk,
    input  logic             reset,
    input  logic             push,
    input  logic [WIDTH-1:0] in,
    input  logic             pop,
    output logic [WIDTH-1:0] head,
    output logic             filled
);
  localparam int BITS = $clog2(DEPTH);

  (* no_rw_check *) logic [WIDTH-1:0] items[DEPTH];
  logic [BITS:0] pushed, fetched;
  logic fetch;

  assign fetch = pushed != fetched && (pop || !filled);

  always_ff @(posedge clk) begin
    if (push) items[pushed[BITS-1:0]] <= in;
    if (fetch) head <= items[fetched[BITS-1:0]];
  end

  always_ff @(posedge clk) begin
    if (push) pushed <= pushed + 1;
    if (fetch) fetched <= fetched + 1;
    filled <= fetch || (filled && !pop);
    if (reset) {pushed, fetched, filled} <= '0;
  end
endmodule
