// Turns words of change bits and increments into one nonzero a cycle.
module record_decoder
  import image_pkg::*;
(
    input  logic        clk,
    input  logic        reset,
    input  logic        begin_tile,  // Only while idle.
    input  logic [31:0] tile_words,
    output logic        idle,
    input  word_t       word,
    input  logic        word_ready,
    output logic        take_word,
    output nonzero_t    nonzero,
    output logic        valid
);
  typedef struct packed {
    logic resting;
    nonzero_t last;
  } strand_t;

  logic [31:0] words_left;
  word_t rest;
  logic holding, i_changes, j_changes, value_changes, ends_word;

  assign {ends_word, value_changes, j_changes, i_changes} = rest[3:0];
  assign take_word = word_ready && words_left != 0 && (!holding || ends_word);

  logic [63:0] after_i;
  logic [31:0] after_j;
  assign after_i = i_changes ? {16'b0, rest[79:32]} : rest[79:16];
  assign after_j = j_changes ? after_i[47:16] : after_i[31:0];

  logic split, new_row, new_value;
  strand_t step;

  always_ff @(posedge clk) begin
    if (take_word) rest <= word;
    else begin
      case (rest[2:0])
        3'b000: rest <= rest >> 16;
        3'b001, 3'b010: rest <= rest >> 32;
        3'b011, 3'b100: rest <= rest >> 48;
        3'b101, 3'b110: rest <= rest >> 64;
        default: rest <= rest >> 80;
      endcase
    end
    holding <= take_word || (holding && !ends_word);
    words_left <= begin_tile ? tile_words : words_left - {31'b0, take_word};

    {split, new_row, new_value} <= {holding, i_changes, value_changes};
    step <= {
      rest[29],
      i_changes && rest[28],
      i_changes ? rest[27:16] : 12'b0,
      j_changes ? after_i[11:0] : 12'b0,
      rest[15:4],
      after_j
    };
    if (reset) {holding, split, words_left} <= '0;
  end

  // The strand whose turn it is comes last.
  strand_t [STRANDS-1:0] strands;
  strand_t turn;
  assign turn = strands[STRANDS-1];
  assign nonzero = strands[0].last;

  logic stepped;
  assign valid = stepped && !strands[0].resting;
  assign idle  = words_left == 0 && !holding && !split && !stepped;

  always_ff @(posedge clk) begin
    stepped <= split && !reset;
    if (begin_tile) strands <= '0;
    else if (split) begin
      strands <= {
        strands[STRANDS-2:0],
        new_row ? step.resting : turn.resting,
        step.last.fresh,
        turn.last.i + step.last.i,
        turn.last.j + step.last.j,
        turn.last.k + step.last.k,
        new_value ? step.last.value : turn.last.value
      };
    end
  end

  logic unused;
  assign unused = ^{after_i[63:48], turn.last.fresh};
endmodule
