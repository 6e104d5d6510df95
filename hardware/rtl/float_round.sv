// Two cycles.
module float_round
  import float_pkg::*;
(
    input  logic       clk,
    input  unrounded_t x,
    output float_t     rounded
);
  special_t special;
  logic sign;
  logic [32:0] sum;

  always_ff @(posedge clk) begin
    {special, sign} <= {x.special, x.sign};
    sum <= {x.exponent, x.fraction} + {32'b0, x.guard && (x.sticky || x.fraction[0])};

    if (special.nan) rounded <= 32'h7FC0_0000;
    else if (special.infinite) rounded <= {sign, 8'hFF, 23'b0};
    else if (special.zero || sum[32] || sum[31:23] == 0) rounded <= {sign, 31'b0};
    else if (sum[31] || &sum[30:23]) rounded <= {sign, 8'hFF, 23'b0};
    else rounded <= {sign, sum[30:0]};
  end
endmodule
