// Five cycles: order, align, add, normalise and round.
module float_add
  import float_pkg::*;
(
    input  logic   clk,
    input  float_t a,
    input  float_t b,
    output float_t sum
);
  typedef struct packed {
    logic nan, infinite, sign, subtract;
    logic [7:0] exponent;
  } frame_t;

  float_t larger;
  logic [30:0] smaller;
  special_t high, low;
  assign {larger, smaller} = a[30:0] >= b[30:0] ? {a, b[30:0]} : {b, a[30:0]};
  assign high = classify(larger[30:0]);
  assign low = classify(smaller);

  frame_t ordered, aligned, added;
  logic [23:0] big, big_aligned, little;
  logic [7:0] gap;
  logic [26:0] little_aligned;  // With guard, round and sticky bits.
  logic [27:0] total;
  unrounded_t normal;

  logic [52:0] shifted;
  assign shifted = {little, 29'b0} >> (gap > 27 ? 5'd27 : gap[4:0]);

  logic [27:0] digits;
  logic [4:0] zeros;
  always_comb begin
    digits = total;
    zeros[4] = digits[27:12] == 0;
    if (zeros[4]) digits = digits << 16;
    zeros[3] = digits[27:20] == 0;
    if (zeros[3]) digits = digits << 8;
    zeros[2] = digits[27:24] == 0;
    if (zeros[2]) digits = digits << 4;
    zeros[1] = digits[27:26] == 0;
    if (zeros[1]) digits = digits << 2;
    zeros[0] = !digits[27];
    if (zeros[0]) digits = digits << 1;
  end

  always_ff @(posedge clk) begin
    ordered <= {
      high.nan || low.nan || (low.infinite && a.sign != b.sign),
      high.infinite,
      larger.sign,
      a.sign != b.sign,
      larger.exponent
    };
    big <= high.zero ? 0 : {1'b1, larger.fraction};
    little <= low.zero ? 0 : {1'b1, smaller[22:0]};
    gap <= larger.exponent - smaller[30:23];

    aligned <= ordered;
    big_aligned <= big;
    little_aligned <= {shifted[52:27], |shifted[26:0]};

    added <= aligned;
    if (aligned.subtract) total <= {1'b0, big_aligned, 3'b0} - {1'b0, little_aligned};
    else total <= {1'b0, big_aligned, 3'b0} + {1'b0, little_aligned};

    // Numbers that cancel give +0.
    normal <= {
      added.nan,
      added.infinite,
      !digits[27],
      added.sign && (digits[27] || !added.subtract),
      {2'b0, added.exponent} + 10'd1 - {5'b0, zeros},
      digits[26:3],
      |digits[2:0]
    };

    sum <= rounded(normal);
  end
endmodule
