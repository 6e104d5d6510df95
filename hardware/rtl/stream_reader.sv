// Reads a span ahead of its use, and hands out one 32-bit item a cycle.
module stream_reader
  import image_pkg::*;
(
    input  logic          clk,
    input  logic          reset,
    input  logic          start,
    input  span_t         span,
    output logic          asking,
    output burst_t        burst,
    input  logic          granted,
    input  logic          arrived,
    input  word_t         arriving,
    output logic   [31:0] item,
    output logic          filled,
    input  logic          pop
);
  localparam int MOST_BURSTS = 3, MOST_QUEUED = 12;

  span_t left;
  logic [1:0] open;
  logic [6:0] written;
  logic [10:0] next;  // A word, and an item of it.
  logic [3:0] queued, place;
  logic [2:0] moving;
  logic [31:0] picked;
  logic take;
  word_t read, word;

  assign burst = {left.at, STREAM_LAST};
  assign take  = written != next[10:4] && queued < 4'(MOST_QUEUED);

  row_memory #(128) words (.clk, .write(arrived), .write_row(written), .written(arriving), .read_row(next[10:4]), .read);
  delay #(4, 2) place_delay (.clk, .in(next[3:0]), .out(place));
  fifo #(32, 16) queue (.push(moving[2]), .in(picked), .head(item), .*);

  always_ff @(posedge clk) begin
    asking <= asking ? !granted : left.bursts != 0 && open != 2'(MOST_BURSTS);
    if (granted) left <= {left.bursts - 32'd1, left.at + 32'd16};
    if (start) left <= span;
    open <= open + 2'(granted) - 2'(take && &next[7:0]);
    if (arrived) written <= written + 1;
    if (take) next <= next + 1;
    queued <= queued + 4'(moving[0]) - 4'(pop);
    moving <= {moving[1:0], take};
    word <= read;
    picked <= word[32*place+:32];
    if (reset) {asking, left.bursts, open, written, next, queued, moving} <= '0;
  end
endmodule
