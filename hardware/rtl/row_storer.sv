// Writes one side's finished sums to memory.
module row_storer
  import image_pkg::*;
(
    input  logic   clk,
    input  logic   reset,
    input  logic   begin_store,  // Only while not storing.
    input  span_t  span,
    input  logic   from_side,
    output logic   storing,
    output logic   finished,     // For one cycle, as the side becomes free.
    output logic   side,
    output row_t   row,
    input  word_t  stored,
    output logic   asking,
    output burst_t burst,
    input  logic   granted,
    output word_t  word,
    output logic   word_ready,
    input  logic   take_word
);
  localparam int QUEUE = 8;

  logic [ROW_BITS:0] rows, fetched, sent;
  logic [1:0] fetching;
  logic fetch, unused_idle, unused_full;

  assign fetch = storing && fetched != rows && fetched - sent < (ROW_BITS + 1)'(QUEUE);
  assign finished = storing && sent == rows;
  assign row = fetched[ROW_BITS-1:0];

  burst_splitter splitter (.begin_span(begin_store), .idle(unused_idle), .retire(take_word), .*);
  fifo #($bits(word_t), QUEUE) queue (
      .push(fetching[1]),
      .in(stored),
      .full(unused_full),
      .pop(take_word),
      .head(word),
      .filled(word_ready),
      .*
  );

  always_ff @(posedge clk) begin
    fetching <= {fetching[0], fetch};
    if (fetch) fetched <= fetched + 1;
    if (take_word) sent <= sent + 1;
    if (finished) storing <= 0;
    if (begin_store) begin
      {storing, side, rows} <= {1'b1, from_side, span.words[ROW_BITS:0]};
      {fetched, sent} <= '0;
    end
    if (reset) {storing, fetching} <= '0;
  end
endmodule
