// Three cycles.
module float_multiply
  import float_pkg::*;
(
    input  logic   clk,
    input  float_t a,
    input  float_t b,
    output float_t product
);
  special_t left, right, special;
  logic sign;
  logic [9:0] exponent;
  logic [47:0] digits;
  unrounded_t normal;

  assign left  = classify(a[30:0]);
  assign right = classify(b[30:0]);

  always_ff @(posedge clk) begin
    special <= {
      left.nan || right.nan || (left.infinite && right.zero) || (left.zero && right.infinite),
      left.infinite || right.infinite,
      left.zero || right.zero
    };
    sign <= a.sign ^ b.sign;
    exponent <= {2'b0, a.exponent} + {2'b0, b.exponent} - 10'd127;
    digits <= {24'b0, 1'b1, a.fraction} * {24'b0, 1'b1, b.fraction};

    if (digits[47]) normal <= {special, sign, exponent + 10'd1, digits[46:23], |digits[22:0]};
    else normal <= {special, sign, exponent, digits[45:22], |digits[21:0]};

    product <= rounded(normal);
  end
endmodule
