// The default core, with the port names and the constant AXI signals that Vitis expects.
`define MASTER_PORTS(n) \
    output logic         m_axi_gmem``n``_arvalid, \
    input  logic         m_axi_gmem``n``_arready, \
    output logic [  4:0] m_axi_gmem``n``_arid, \
    output logic [ 63:0] m_axi_gmem``n``_araddr, \
    output logic [  7:0] m_axi_gmem``n``_arlen, \
    output logic [  2:0] m_axi_gmem``n``_arsize, \
    output logic [  1:0] m_axi_gmem``n``_arburst, \
    input  logic         m_axi_gmem``n``_rvalid, \
    output logic         m_axi_gmem``n``_rready, \
    input  logic [  4:0] m_axi_gmem``n``_rid, \
    input  logic [511:0] m_axi_gmem``n``_rdata, \
    input  logic         m_axi_gmem``n``_rlast, \
    output logic         m_axi_gmem``n``_awvalid, \
    input  logic         m_axi_gmem``n``_awready, \
    output logic [  4:0] m_axi_gmem``n``_awid, \
    output logic [ 63:0] m_axi_gmem``n``_awaddr, \
    output logic [  7:0] m_axi_gmem``n``_awlen, \
    output logic [  2:0] m_axi_gmem``n``_awsize, \
    output logic [  1:0] m_axi_gmem``n``_awburst, \
    output logic         m_axi_gmem``n``_wvalid, \
    input  logic         m_axi_gmem``n``_wready, \
    output logic         m_axi_gmem``n``_wlast, \
    output logic [511:0] m_axi_gmem``n``_wdata, \
    output logic [ 63:0] m_axi_gmem``n``_wstrb, \
    input  logic         m_axi_gmem``n``_bvalid, \
    output logic         m_axi_gmem``n``_bready, \
    input  logic [  4:0] m_axi_gmem``n``_bid

`define MASTER_WIRES(n) \
  assign {m_axi_gmem``n``_arvalid, m_axi_gmem``n``_arid} = {m_axi_arvalid[n], m_axi_arid[n]}; \
  assign {m_axi_gmem``n``_araddr, m_axi_gmem``n``_arlen} = {m_axi_araddr[n], m_axi_arlen[n]}; \
  assign {m_axi_gmem``n``_awvalid, m_axi_gmem``n``_awid} = {m_axi_awvalid[n], m_axi_awid[n]}; \
  assign {m_axi_gmem``n``_awaddr, m_axi_gmem``n``_awlen} = {m_axi_awaddr[n], m_axi_awlen[n]}; \
  assign {m_axi_gmem``n``_wvalid, m_axi_gmem``n``_wlast} = {m_axi_wvalid[n], m_axi_wlast[n]}; \
  assign {m_axi_gmem``n``_wdata, m_axi_gmem``n``_wstrb} = {m_axi_wdata[n], {64{1'b1}}}; \
  assign {m_axi_gmem``n``_arsize, m_axi_gmem``n``_arburst} = {3'd6, 2'b01}; \
  assign {m_axi_gmem``n``_awsize, m_axi_gmem``n``_awburst} = {3'd6, 2'b01}; \
  assign {m_axi_gmem``n``_rready, m_axi_gmem``n``_bready} = 2'b11; \
  assign {m_axi_arready[n], m_axi_awready[n]} = {m_axi_gmem``n``_arready, m_axi_gmem``n``_awready}; \
  assign {m_axi_wready[n], m_axi_bvalid[n]} = {m_axi_gmem``n``_wready, m_axi_gmem``n``_bvalid}; \
  assign {m_axi_rvalid[n], m_axi_rid[n]} = {m_axi_gmem``n``_rvalid, m_axi_gmem``n``_rid}; \
  assign m_axi_rdata[n] = m_axi_gmem``n``_rdata; \
  assign unused_inputs[n] = ^{m_axi_gmem``n``_rlast, m_axi_gmem``n``_bid};

module mttkrp (
    input  logic        ap_clk,
    input  logic        ap_rst_n,
    // verilator lint_off SYMRSVDWORD
    output logic        interrupt,
    // verilator lint_on SYMRSVDWORD
    `MASTER_PORTS(0),
    `MASTER_PORTS(1),
    `MASTER_PORTS(2),
    `MASTER_PORTS(3),
    input  logic        s_axi_control_awvalid,
    output logic        s_axi_control_awready,
    input  logic [ 5:0] s_axi_control_awaddr,
    input  logic        s_axi_control_wvalid,
    output logic        s_axi_control_wready,
    input  logic [31:0] s_axi_control_wdata,
    input  logic [ 3:0] s_axi_control_wstrb,
    output logic        s_axi_control_bvalid,
    input  logic        s_axi_control_bready,
    output logic [ 1:0] s_axi_control_bresp,
    input  logic        s_axi_control_arvalid,
    output logic        s_axi_control_arready,
    input  logic [ 5:0] s_axi_control_araddr,
    output logic        s_axi_control_rvalid,
    input  logic        s_axi_control_rready,
    output logic [31:0] s_axi_control_rdata,
    output logic [ 1:0] s_axi_control_rresp
);
  logic m_axi_arvalid[4], m_axi_arready[4], m_axi_rvalid[4], m_axi_awvalid[4], m_axi_awready[4];
  logic m_axi_wvalid[4], m_axi_wready[4], m_axi_wlast[4], m_axi_bvalid[4];
  logic [4:0] m_axi_arid[4], m_axi_rid[4], m_axi_awid[4];
  logic [7:0] m_axi_arlen[4], m_axi_awlen[4];
  logic [63:0] m_axi_araddr[4], m_axi_awaddr[4];
  logic [511:0] m_axi_rdata[4], m_axi_wdata[4];
  logic [3:0] unused_inputs;
  logic [7:0] unused_activity;
  logic unused_running;

  `MASTER_WIRES(0)
  `MASTER_WIRES(1)
  `MASTER_WIRES(2)
  `MASTER_WIRES(3)
  assign {s_axi_control_bresp, s_axi_control_rresp} = '0;

  mttkrp_core core (.irq(interrupt), .activity(unused_activity), .running(unused_running), .*);
endmodule
