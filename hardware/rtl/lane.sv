// One column: sum = b * c * value + so_far. The value is due 3 cycles after b and c, so_far after 6,
// and the sum comes after 11.
module lane #(
    parameter bit INTEGER = 0
) (
    input  logic        clk,
    input  logic [31:0] b,
    input  logic [31:0] c,
    input  logic [31:0] value,
    input  logic [31:0] so_far,
    output logic [31:0] sum
);
  logic [31:0] pair, term;
  if (INTEGER) begin : g_integer
    delay #(32, 3) first (.clk, .in(b * c), .out(pair));
    delay #(32, 3) second (.clk, .in(pair * value), .out(term));
    delay #(32, 5) third (.clk, .in(term + so_far), .out(sum));
  end else begin : g_float
    float_multiply first (.clk, .a(b), .b(c), .product(pair));
    float_multiply second (.clk, .a(pair), .b(value), .product(term));
    float_add third (.clk, .a(term), .b(so_far), .sum);
  end
endmodule
