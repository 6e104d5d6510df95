// One write and one read a cycle. The read takes one cycle.
module row_memory
  import image_pkg::*;
#(
    parameter int DEPTH = 2
) (
    input  logic                    clk,
    input  logic                    write,
    input  logic [$clog2(DEPTH)-1:0] write_row,
    input  word_t                   written,
    input  logic [$clog2(DEPTH)-1:0] read_row,
    output word_t                   read
);
  // No reader uses a row in the cycle that it is written.
  (* no_rw_check *) word_t rows[DEPTH];
  always_ff @(posedge clk) begin
    if (write) rows[write_row] <= written;
    read <= rows[read_row];
  end
endmodule
