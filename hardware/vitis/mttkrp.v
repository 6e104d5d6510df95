// The default core, in plain Verilog as Vivado's packager needs, with the port names and the constant
// AXI signals that Vitis expects.
module mttkrp (
    input  wire         ap_clk,
    input  wire         ap_rst_n,
    // verilator lint_off SYMRSVDWORD
    output wire         interrupt,
    // verilator lint_on SYMRSVDWORD
    output wire         m_axi_gmem3_arvalid, m_axi_gmem2_arvalid, m_axi_gmem1_arvalid, m_axi_gmem0_arvalid,
    input  wire         m_axi_gmem3_arready, m_axi_gmem2_arready, m_axi_gmem1_arready, m_axi_gmem0_arready,
    output wire [  4:0] m_axi_gmem3_arid, m_axi_gmem2_arid, m_axi_gmem1_arid, m_axi_gmem0_arid,
    output wire [ 63:0] m_axi_gmem3_araddr, m_axi_gmem2_araddr, m_axi_gmem1_araddr, m_axi_gmem0_araddr,
    output wire [  7:0] m_axi_gmem3_arlen, m_axi_gmem2_arlen, m_axi_gmem1_arlen, m_axi_gmem0_arlen,
    output wire [  2:0] m_axi_gmem3_arsize, m_axi_gmem2_arsize, m_axi_gmem1_arsize, m_axi_gmem0_arsize,
    output wire [  1:0] m_axi_gmem3_arburst, m_axi_gmem2_arburst, m_axi_gmem1_arburst, m_axi_gmem0_arburst,
    input  wire         m_axi_gmem3_rvalid, m_axi_gmem2_rvalid, m_axi_gmem1_rvalid, m_axi_gmem0_rvalid,
    output wire         m_axi_gmem3_rready, m_axi_gmem2_rready, m_axi_gmem1_rready, m_axi_gmem0_rready,
    input  wire [  4:0] m_axi_gmem3_rid, m_axi_gmem2_rid, m_axi_gmem1_rid, m_axi_gmem0_rid,
    input  wire [511:0] m_axi_gmem3_rdata, m_axi_gmem2_rdata, m_axi_gmem1_rdata, m_axi_gmem0_rdata,
    input  wire [  1:0] m_axi_gmem3_rresp, m_axi_gmem2_rresp, m_axi_gmem1_rresp, m_axi_gmem0_rresp,
    input  wire         m_axi_gmem3_rlast, m_axi_gmem2_rlast, m_axi_gmem1_rlast, m_axi_gmem0_rlast,
    output wire         m_axi_gmem3_awvalid, m_axi_gmem2_awvalid, m_axi_gmem1_awvalid, m_axi_gmem0_awvalid,
    input  wire         m_axi_gmem3_awready, m_axi_gmem2_awready, m_axi_gmem1_awready, m_axi_gmem0_awready,
    output wire [  4:0] m_axi_gmem3_awid, m_axi_gmem2_awid, m_axi_gmem1_awid, m_axi_gmem0_awid,
    output wire [ 63:0] m_axi_gmem3_awaddr, m_axi_gmem2_awaddr, m_axi_gmem1_awaddr, m_axi_gmem0_awaddr,
    output wire [  7:0] m_axi_gmem3_awlen, m_axi_gmem2_awlen, m_axi_gmem1_awlen, m_axi_gmem0_awlen,
    output wire [  2:0] m_axi_gmem3_awsize, m_axi_gmem2_awsize, m_axi_gmem1_awsize, m_axi_gmem0_awsize,
    output wire [  1:0] m_axi_gmem3_awburst, m_axi_gmem2_awburst, m_axi_gmem1_awburst, m_axi_gmem0_awburst,
    output wire         m_axi_gmem3_wvalid, m_axi_gmem2_wvalid, m_axi_gmem1_wvalid, m_axi_gmem0_wvalid,
    input  wire         m_axi_gmem3_wready, m_axi_gmem2_wready, m_axi_gmem1_wready, m_axi_gmem0_wready,
    output wire         m_axi_gmem3_wlast, m_axi_gmem2_wlast, m_axi_gmem1_wlast, m_axi_gmem0_wlast,
    output wire [511:0] m_axi_gmem3_wdata, m_axi_gmem2_wdata, m_axi_gmem1_wdata, m_axi_gmem0_wdata,
    output wire [ 63:0] m_axi_gmem3_wstrb, m_axi_gmem2_wstrb, m_axi_gmem1_wstrb, m_axi_gmem0_wstrb,
    input  wire         m_axi_gmem3_bvalid, m_axi_gmem2_bvalid, m_axi_gmem1_bvalid, m_axi_gmem0_bvalid,
    output wire         m_axi_gmem3_bready, m_axi_gmem2_bready, m_axi_gmem1_bready, m_axi_gmem0_bready,
    input  wire [  1:0] m_axi_gmem3_bresp, m_axi_gmem2_bresp, m_axi_gmem1_bresp, m_axi_gmem0_bresp,
    input  wire [  4:0] m_axi_gmem3_bid, m_axi_gmem2_bid, m_axi_gmem1_bid, m_axi_gmem0_bid,
    input  wire         s_axi_control_awvalid,
    output wire         s_axi_control_awready,
    input  wire [  6:0] s_axi_control_awaddr,
    input  wire         s_axi_control_wvalid,
    output wire         s_axi_control_wready,
    input  wire [ 31:0] s_axi_control_wdata,
    input  wire [  3:0] s_axi_control_wstrb,
    output wire         s_axi_control_bvalid,
    input  wire         s_axi_control_bready,
    output wire [  1:0] s_axi_control_bresp,
    input  wire         s_axi_control_arvalid,
    output wire         s_axi_control_arready,
    input  wire [  6:0] s_axi_control_araddr,
    output wire         s_axi_control_rvalid,
    input  wire         s_axi_control_rready,
    output wire [ 31:0] s_axi_control_rdata,
    output wire [  1:0] s_axi_control_rresp
);
  assign {m_axi_gmem3_arsize, m_axi_gmem2_arsize, m_axi_gmem1_arsize, m_axi_gmem0_arsize} = {4{3'd6}};
  assign {m_axi_gmem3_arburst, m_axi_gmem2_arburst, m_axi_gmem1_arburst, m_axi_gmem0_arburst} = {4{2'b01}};
  assign {m_axi_gmem3_rready, m_axi_gmem2_rready, m_axi_gmem1_rready, m_axi_gmem0_rready} = {4{1'b1}};
  assign {m_axi_gmem3_awsize, m_axi_gmem2_awsize, m_axi_gmem1_awsize, m_axi_gmem0_awsize} = {4{3'd6}};
  assign {m_axi_gmem3_awburst, m_axi_gmem2_awburst, m_axi_gmem1_awburst, m_axi_gmem0_awburst} = {4{2'b01}};
  assign {m_axi_gmem3_wstrb, m_axi_gmem2_wstrb, m_axi_gmem1_wstrb, m_axi_gmem0_wstrb} = {4{~64'b0}};
  assign {m_axi_gmem3_bready, m_axi_gmem2_bready, m_axi_gmem1_bready, m_axi_gmem0_bready} = {4{1'b1}};
  assign {s_axi_control_bresp, s_axi_control_rresp} = 4'b0;

  wire unused_rlast = ^{m_axi_gmem3_rlast, m_axi_gmem2_rlast, m_axi_gmem1_rlast, m_axi_gmem0_rlast};
  wire unused_bid = ^{m_axi_gmem3_bid, m_axi_gmem2_bid, m_axi_gmem1_bid, m_axi_gmem0_bid};
  wire [7:0] unused_activity;
  wire unused_running;

  mttkrp_core core (
      .ap_clk(ap_clk),
      .ap_rst_n(ap_rst_n),
      .irq(interrupt),
      .activity(unused_activity),
      .running(unused_running),
      .m_axi_arvalid({m_axi_gmem3_arvalid, m_axi_gmem2_arvalid, m_axi_gmem1_arvalid, m_axi_gmem0_arvalid}),
      .m_axi_arready({m_axi_gmem3_arready, m_axi_gmem2_arready, m_axi_gmem1_arready, m_axi_gmem0_arready}),
      .m_axi_arid({m_axi_gmem3_arid, m_axi_gmem2_arid, m_axi_gmem1_arid, m_axi_gmem0_arid}),
      .m_axi_araddr({m_axi_gmem3_araddr, m_axi_gmem2_araddr, m_axi_gmem1_araddr, m_axi_gmem0_araddr}),
      .m_axi_arlen({m_axi_gmem3_arlen, m_axi_gmem2_arlen, m_axi_gmem1_arlen, m_axi_gmem0_arlen}),
      .m_axi_rvalid({m_axi_gmem3_rvalid, m_axi_gmem2_rvalid, m_axi_gmem1_rvalid, m_axi_gmem0_rvalid}),
      .m_axi_rid({m_axi_gmem3_rid, m_axi_gmem2_rid, m_axi_gmem1_rid, m_axi_gmem0_rid}),
      .m_axi_rdata({m_axi_gmem3_rdata, m_axi_gmem2_rdata, m_axi_gmem1_rdata, m_axi_gmem0_rdata}),
      .m_axi_rresp({m_axi_gmem3_rresp, m_axi_gmem2_rresp, m_axi_gmem1_rresp, m_axi_gmem0_rresp}),
      .m_axi_awvalid({m_axi_gmem3_awvalid, m_axi_gmem2_awvalid, m_axi_gmem1_awvalid, m_axi_gmem0_awvalid}),
      .m_axi_awready({m_axi_gmem3_awready, m_axi_gmem2_awready, m_axi_gmem1_awready, m_axi_gmem0_awready}),
      .m_axi_awid({m_axi_gmem3_awid, m_axi_gmem2_awid, m_axi_gmem1_awid, m_axi_gmem0_awid}),
      .m_axi_awaddr({m_axi_gmem3_awaddr, m_axi_gmem2_awaddr, m_axi_gmem1_awaddr, m_axi_gmem0_awaddr}),
      .m_axi_awlen({m_axi_gmem3_awlen, m_axi_gmem2_awlen, m_axi_gmem1_awlen, m_axi_gmem0_awlen}),
      .m_axi_wvalid({m_axi_gmem3_wvalid, m_axi_gmem2_wvalid, m_axi_gmem1_wvalid, m_axi_gmem0_wvalid}),
      .m_axi_wready({m_axi_gmem3_wready, m_axi_gmem2_wready, m_axi_gmem1_wready, m_axi_gmem0_wready}),
      .m_axi_wlast({m_axi_gmem3_wlast, m_axi_gmem2_wlast, m_axi_gmem1_wlast, m_axi_gmem0_wlast}),
      .m_axi_wdata({m_axi_gmem3_wdata, m_axi_gmem2_wdata, m_axi_gmem1_wdata, m_axi_gmem0_wdata}),
      .m_axi_bvalid({m_axi_gmem3_bvalid, m_axi_gmem2_bvalid, m_axi_gmem1_bvalid, m_axi_gmem0_bvalid}),
      .m_axi_bresp({m_axi_gmem3_bresp, m_axi_gmem2_bresp, m_axi_gmem1_bresp, m_axi_gmem0_bresp}),
      .s_axi_control_awvalid(s_axi_control_awvalid),
      .s_axi_control_awready(s_axi_control_awready),
      .s_axi_control_awaddr(s_axi_control_awaddr),
      .s_axi_control_wvalid(s_axi_control_wvalid),
      .s_axi_control_wready(s_axi_control_wready),
      .s_axi_control_wdata(s_axi_control_wdata),
      .s_axi_control_wstrb(s_axi_control_wstrb),
      .s_axi_control_bvalid(s_axi_control_bvalid),
      .s_axi_control_bready(s_axi_control_bready),
      .s_axi_control_arvalid(s_axi_control_arvalid),
      .s_axi_control_arready(s_axi_control_arready),
      .s_axi_control_araddr(s_axi_control_araddr),
      .s_axi_control_rvalid(s_axi_control_rvalid),
      .s_axi_control_rready(s_axi_control_rready),
      .s_axi_control_rdata(s_axi_control_rdata)
  );
endmodule
