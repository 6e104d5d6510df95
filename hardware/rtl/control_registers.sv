// The AXI4-Lite registers of a Vitis kernel with the ap_ctrl_hs protocol.
//
//   0x00         bit 0 start, bit 1 done (cleared by a read), bit 2 idle, bit 3 ready
//   0x04 to 0x0C the interrupt's global enable, enable and status (toggled by a write)
//   0x10 + 12 n  channel n's base address, low half first
//   0x40         the last run's AXI errors: bit 2 n for a read on channel n, and bit 2 n + 1 for a write
module control_registers #(
    parameter int CHANNELS = 4  // At most 4.
) (
    input  logic                      clk,
    input  logic                      reset,
    input  logic                      awvalid,
    output logic                      awready,
    input  logic [         6:0]       awaddr,
    input  logic                      wvalid,
    output logic                      wready,
    input  logic [        31:0]       wdata,
    input  logic [         3:0]       wstrb,
    output logic                      bvalid,
    input  logic                      bready,
    input  logic                      arvalid,
    output logic                      arready,
    input  logic [         6:0]       araddr,
    output logic                      rvalid,
    input  logic                      rready,
    output logic [        31:0]       rdata,
    output logic                      irq,
    output logic                      running,
    input  logic                      finished,
    input  logic [CHANNELS-1:0][ 1:0] errors,
    output logic [CHANNELS-1:0][63:0] bases
);
  logic done, interrupts_on, done_enabled, done_pending;
  logic [6:0] address;
  logic [2*CHANNELS-1:0] status;

  assign awready = !wready && !bvalid;
  assign arready = !rvalid;
  assign irq = interrupts_on && done_pending;

  always_ff @(posedge clk) begin
    if (bready) bvalid <= 0;
    if (awvalid && awready) {wready, address} <= {1'b1, awaddr};
    if (wvalid && wready) begin
      {wready, bvalid} <= 2'b01;
      if (wstrb[0]) begin
        if (address == 'h00 && wdata[0]) running <= 1;
        if (address == 'h04) interrupts_on <= wdata[0];
        if (address == 'h08) done_enabled <= wdata[0];
        if (address == 'h0C) done_pending <= done_pending ^ wdata[0];
      end
      for (int n = 0; n < CHANNELS; n++) begin
        for (int part = 0; part < 8; part++) begin
          if (address == 7'(16 + 12 * n + part / 4 * 4) && wstrb[part%4]) begin
            bases[n][8*part+:8] <= wdata[8*(part%4)+:8];
          end
        end
      end
    end

    if (rready) rvalid <= 0;
    if (arvalid && arready) begin
      {rvalid, rdata} <= {1'b1, 32'b0};
      if (araddr == 'h00) {rdata[3:0], done} <= {done, !running, done, running, 1'b0};
      if (araddr == 'h04) rdata[0] <= interrupts_on;
      if (araddr == 'h08) rdata[0] <= done_enabled;
      if (araddr == 'h0C) rdata[0] <= done_pending;
      if (araddr == 'h40) rdata <= 32'(status);
      for (int n = 0; n < 2 * CHANNELS; n++) begin
        if (araddr == 7'(16 + 12 * (n / 2) + 4 * (n % 2))) rdata <= bases[n/2][32*(n%2)+:32];
      end
    end

    if (running && finished) {running, done, done_pending, status} <= {2'b01, done_enabled, errors};
    if (reset) {wready, bvalid, rvalid, running, done, interrupts_on, done_enabled, done_pending, status} <= '0;
  end
endmodule
