module delay #(
    parameter int WIDTH  = 1,
    parameter int CYCLES = 2   // At least 2.
) (
    input  logic             clk,
    input  logic [WIDTH-1:0] in,
    output logic [WIDTH-1:0] out
);
  logic [CYCLES-1:0][WIDTH-1:0] stages;
  always_ff @(posedge clk) stages <= {stages[CYCLES-2:0], in};
  assign out = stages[CYCLES-1];
endmodule
