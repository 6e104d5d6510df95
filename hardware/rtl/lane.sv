// One column. A term is b * c times the value or, past order 3, times the accumulator's last term. Terms
// and sums go round in loops of ACCUMULATORS cycles, and a pause multiplies by one and adds zero.
module lane
  import image_pkg::*;
#(
    parameter bit INTEGER = 0
) (
    input  logic        clk,
    input  logic [31:0] b,
    input  logic [31:0] c,
    // 5 cycles after b and c.
    input  logic [31:0] value,
    input  logic        pauses,
    input  logic        takes_carry,
    // After 12.
    input  logic        adds,
    input  logic        begins_row,
    // After 22.
    output logic [31:0] sum
);
  localparam int MULTIPLY_CYCLES = 6;
  localparam logic [31:0] ONE = INTEGER ? 1 : 32'h3F80_0000;

  logic [31:0] pair, left, right, term, carry, addend, so_far, own_value;
  logic own_pauses, own_takes_carry, own_adds, own_begins_row;

  always_ff @(posedge clk) begin
    // Each lane has copies near it, as one register could not reach them all in time.
    {own_value, own_pauses, own_takes_carry} <= {value, pauses, takes_carry};
    {own_adds, own_begins_row} <= {adds, begins_row};
    left <= own_pauses ? ONE : pair;
    right <= own_takes_carry ? carry : own_value;
    addend <= own_adds ? term : 0;
    so_far <= own_begins_row ? 0 : sum;
  end

  delay #(32, ACCUMULATORS - 1 - MULTIPLY_CYCLES) loop (.clk, .in(term), .out(carry));
  if (INTEGER) begin : g_integer
    delay #(32, MULTIPLY_CYCLES) first (.clk, .in(b * c), .out(pair));
    delay #(32, MULTIPLY_CYCLES) second (.clk, .in(left * right), .out(term));
    delay #(32, ACCUMULATORS - 1) third (.clk, .in(addend + so_far), .out(sum));
  end else begin : g_float
    float_multiply first (.clk, .a(b), .b(c), .product(pair));
    float_multiply second (.clk, .a(left), .b(right), .product(term));
    float_add third (.clk, .a(addend), .b(so_far), .sum);
  end
endmodule
