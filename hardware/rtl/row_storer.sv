// Writes finished sums to memory, one after another. It asks for a burst only once it has all its
// words, since a half-written burst would hold up the reads that the rest depend on.
module row_storer
  import image_pkg::*;
(
    input  logic         clk,
    input  logic         reset,
    input  logic         start,
    input  span_t        span,
    output logic         done,
    input  logic         promised,  // A sum is on its way.
    output logic         has_room,
    input  logic         finished,
    input  word_t        sums,
    output logic         asking,
    output logic  [31:0] at,
    input  logic         granted,
    output word_t        word,
    output logic         word_ready,
    input  logic         take_word
);
  localparam int QUEUE = 256;

  logic [31:0] bursts;
  logic [7:0] owed, waiting;
  logic started, taken;

  fifo #($bits(word_t), QUEUE) queue (
      .push(finished),
      .in(sums),
      .pop(take_word),
      .head(word),
      .filled(word_ready),
      .*
  );

  always_ff @(posedge clk) begin
    taken <= take_word;
    owed <= owed + 8'(promised) - 8'(taken);
    has_room <= owed < 8'(QUEUE - 16);
    waiting <= waiting + 8'(finished) - (granted ? 8'd16 : 8'd0);
    asking <= !granted && waiting >= 16;
    if (granted) {bursts, at} <= {bursts - 32'd1, at + 32'd16};
    if (start) {started, bursts, at} <= {1'b1, span};
    done <= started && bursts == 0;
    if (reset) {taken, owed, waiting, asking, started, done} <= '0;
  end
endmodule
