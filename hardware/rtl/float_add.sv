// Eight cycles: compare, order, align, add, count zeros, normalise, and two for rounding.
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

  float_t left, right, larger;
  special_t left_kind, right_kind, high, low;
  logic swaps;
  logic [7:0] left_gap, right_gap, whole_gap;
  assign {larger, high, low, whole_gap} =
      swaps ? {right, right_kind, left_kind, right_gap} : {left, left_kind, right_kind, left_gap};

  frame_t ordered, aligned, added, counted;
  logic [23:0] big, big_aligned, little;
  logic [4:0] gap, zeros;
  logic [26:0] little_aligned;  // With guard, round and sticky bits.
  logic [27:0] total, digits, shifted;
  logic cancels;
  unrounded_t normal;
  assign shifted = digits << zeros;

  // By halves, so that its depth grows as the logarithm.
  function automatic logic [4:0] leading_zeros(logic [27:0] x);
    logic [31:0] any;
    logic [31:0][4:0] count;
    any   = {x, 4'b0};
    count = '0;
    for (int level = 0; level < 5; level++) begin
      for (int n = 0; n < 16 >> level; n++) begin
        count[n] = any[2*n+1] ? count[2*n+1] : count[2*n] | 5'(1 << level);
        any[n]   = any[2*n+1] || any[2*n];
      end
    end
    return count[0];
  endfunction

  always_ff @(posedge clk) begin
    {left, right, left_kind, right_kind} <= {a, b, classify(a[30:0]), classify(b[30:0])};
    swaps <= b[30:0] > a[30:0];
    left_gap <= a.exponent - b.exponent;
    right_gap <= b.exponent - a.exponent;

    ordered <= {
      high.nan || low.nan || (low.infinite && left.sign != right.sign),
      high.infinite,
      larger.sign,
      left.sign != right.sign,
      larger.exponent
    };
    big <= high.zero ? 0 : {1'b1, larger.fraction};
    little <= low.zero ? 0 : {1'b1, swaps ? left.fraction : right.fraction};
    gap <= whole_gap[4:0] | {5{|whole_gap[7:5]}};

    aligned <= ordered;
    big_aligned <= big;
    little_aligned <= {{little, 2'b0} >> gap, |({little, 2'b0} & ~(26'h3FF_FFFF << gap))};

    added <= aligned;
    total <= {1'b0, big_aligned, 3'b0} + ({1'b0, little_aligned} ^ {28{aligned.subtract}}) +
        {27'b0, aligned.subtract};

    {counted, digits, zeros, cancels} <= {added, total, leading_zeros(total), total == 0};

    // Numbers that cancel give +0.
    normal <= {
      counted.nan,
      counted.infinite,
      cancels,
      counted.sign && !(cancels && counted.subtract),
      {2'b0, counted.exponent} + 10'd1 - {5'b0, zeros},
      shifted[26:3],
      |shifted[2:0]
    };
  end

  float_round round (.clk, .x(normal), .rounded(sum));

  logic unused;
  assign unused = shifted[27];
endmodule
