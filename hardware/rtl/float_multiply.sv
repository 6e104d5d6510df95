// Six cycles: partial products, two additions, normalising, and two for rounding.
module float_multiply
  import float_pkg::*;
(
    input  logic   clk,
    input  float_t a,
    input  float_t b,
    output float_t product
);
  typedef struct packed {
    special_t special;
    logic sign;
    logic [9:0] exponent;
  } frame_t;

  special_t left, right;
  assign left  = classify(a[30:0]);
  assign right = classify(b[30:0]);

  // Three products fit an 18-bit multiplier each. The fourth is small enough for plain logic.
  logic [5:0] a_high, b_high;
  assign a_high = {1'b1, a.fraction[22:18]};
  assign b_high = {1'b1, b.fraction[22:18]};

  function automatic logic [8:0] times_three_bits(logic [5:0] x, logic [2:0] y);
    return {3'b0, x & {6{y[0]}}} + {2'b0, x & {6{y[1]}}, 1'b0} + {1'b0, x & {6{y[2]}}, 2'b0};
  endfunction

  frame_t multiplied, paired, added;
  logic [35:0] low;
  logic [23:0] middle_a, middle_b;
  logic [8:0] high_a, high_b;
  logic [24:0] middle;
  logic [47:0] ends, digits;
  unrounded_t normal;

  always_ff @(posedge clk) begin
    multiplied <= {
      left.nan || right.nan || (left.infinite && right.zero) || (left.zero && right.infinite),
      left.infinite || right.infinite,
      left.zero || right.zero,
      a.sign ^ b.sign,
      {2'b0, a.exponent} + {2'b0, b.exponent}
    };
    low <= a.fraction[17:0] * b.fraction[17:0];
    middle_a <= a_high * b.fraction[17:0];
    middle_b <= b_high * a.fraction[17:0];
    high_a <= times_three_bits(a_high, b_high[2:0]);
    high_b <= times_three_bits(a_high, b_high[5:3]);

    paired <= {multiplied.special, multiplied.sign, multiplied.exponent - 10'd127};
    middle <= {1'b0, middle_a} + {1'b0, middle_b};
    ends <= {{3'b0, high_a} + {high_b, 3'b0}, low};

    added <= paired;
    digits <= {ends[47:18] + {5'b0, middle}, ends[17:0]};

    normal <= {
      added.special,
      added.sign,
      added.exponent + {9'b0, digits[47]},
      digits[47] ? digits[46:23] : digits[45:22],
      |digits[21:0] || (digits[47] && digits[22])
    };
  end

  float_round round (.clk, .x(normal), .rounded(product));
endmodule
