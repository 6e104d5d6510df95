// One unit and its channel's arbiter, for placing and routing. An ECP5 has too few pins for a 512-bit
// bus, so a shift register drives the inputs, and another gathers the outputs.
module timed_unit
  import image_pkg::*;
  import axi_pkg::*;
(
    input  logic clk,
    input  logic in,
    output logic out
);
  localparam int INPUTS = $bits(response_t) + 64 + 1, OUTPUTS = $bits(request_t) + 3;

  logic [INPUTS-1:0] inputs;
  logic [OUTPUTS-1:0] outputs, held, gathered;
  activity_t [0:0] unused_activity;

  memory_channel #(1, 512) channel (
      .clk,
      .reset(inputs[0]),
      .base({inputs[64:13], 12'b0}),
      .response(inputs[INPUTS-1:65]),
      .done(outputs[0]),
      .errors(outputs[2:1]),
      .request(outputs[OUTPUTS-1:3]),
      .activity(unused_activity)
  );

  always_ff @(posedge clk) begin
    inputs <= {inputs[INPUTS-2:0], in};
    held <= outputs;
    gathered <= {gathered[OUTPUTS-2:0], 1'b0} ^ held;
  end
  assign out = gathered[OUTPUTS-1];
endmodule
