// Cuts a span into bursts, with at most WINDOW words asked for and not yet retired.
module burst_splitter
  import image_pkg::*;
#(
    parameter int WINDOW = 128
) (
    input  logic   clk,
    input  logic   reset,
    input  logic   begin_span,  // Only while idle.
    input  span_t  span,
    output logic   idle,
    output logic   asking,
    output burst_t burst,
    input  logic   granted,
    input  logic   retire
);
  span_t left;
  logic [9:0] open;
  logic [6:0] in_page, words;
  logic cut;

  assign in_page = 7'd64 - {1'b0, left.at[5:0]};
  assign words = left.words < {25'b0, in_page} ? left.words[6:0] : in_page;
  assign idle = left.words == 0;
  assign cut = !idle && !asking && open <= 10'(WINDOW - 64);

  always_ff @(posedge clk) begin
    if (begin_span) left <= span;
    if (granted) asking <= 0;
    if (cut) begin
      asking <= 1;
      burst  <= {left.at, 6'(words - 7'd1)};
      left   <= {left.words - {25'b0, words}, left.at + {25'b0, words}};
    end
    open <= open + (cut ? {3'b0, words} : 0) - {9'b0, retire};
    if (reset) {left.words, open, asking} <= '0;
  end
endmodule
