// The accelerator, with one AXI4 master for each channel as arrays of ports. Channel n's image
// begins at its base address. ../vitis/mttkrp.v gives the ports the names that Vitis wants.
module mttkrp_core
  import image_pkg::*;
  import axi_pkg::*;
#(
    parameter int UNITS     = 4,     // A multiple of CHANNELS, and at most 6 to each.
    parameter int CHANNELS  = 4,     // At most 4.
    parameter int SLOTS     = 8192,  // A power of two, up to 8192.
    parameter int INTEGER   = 0      // 1 for int32 in place of float32.
) (
    input  logic                  ap_clk,
    input  logic                  ap_rst_n,
    output logic                  irq,
    output activity_t [UNITS-1:0] activity,
    output logic                  running,

    output logic [CHANNELS-1:0]        m_axi_arvalid,
    input  logic [CHANNELS-1:0]        m_axi_arready,
    output logic [CHANNELS-1:0][  4:0] m_axi_arid,
    output logic [CHANNELS-1:0][ 63:0] m_axi_araddr,
    output logic [CHANNELS-1:0][  7:0] m_axi_arlen,
    input  logic [CHANNELS-1:0]        m_axi_rvalid,
    input  logic [CHANNELS-1:0][  4:0] m_axi_rid,
    input  logic [CHANNELS-1:0][511:0] m_axi_rdata,
    input  logic [CHANNELS-1:0][  1:0] m_axi_rresp,
    output logic [CHANNELS-1:0]        m_axi_awvalid,
    input  logic [CHANNELS-1:0]        m_axi_awready,
    output logic [CHANNELS-1:0][  4:0] m_axi_awid,
    output logic [CHANNELS-1:0][ 63:0] m_axi_awaddr,
    output logic [CHANNELS-1:0][  7:0] m_axi_awlen,
    output logic [CHANNELS-1:0]        m_axi_wvalid,
    input  logic [CHANNELS-1:0]        m_axi_wready,
    output logic [CHANNELS-1:0]        m_axi_wlast,
    output logic [CHANNELS-1:0][511:0] m_axi_wdata,
    input  logic [CHANNELS-1:0]        m_axi_bvalid,
    input  logic [CHANNELS-1:0][  1:0] m_axi_bresp,

    input  logic        s_axi_control_awvalid,
    output logic        s_axi_control_awready,
    input  logic [ 6:0] s_axi_control_awaddr,
    input  logic        s_axi_control_wvalid,
    output logic        s_axi_control_wready,
    input  logic [31:0] s_axi_control_wdata,
    input  logic [ 3:0] s_axi_control_wstrb,
    output logic        s_axi_control_bvalid,
    input  logic        s_axi_control_bready,
    input  logic        s_axi_control_arvalid,
    output logic        s_axi_control_arready,
    input  logic [ 6:0] s_axi_control_araddr,
    output logic        s_axi_control_rvalid,
    input  logic        s_axi_control_rready,
    output logic [31:0] s_axi_control_rdata
);
  localparam int SHARING = UNITS / CHANNELS;

  logic [CHANNELS-1:0] done;
  logic [CHANNELS-1:0][63:0] bases;
  logic [CHANNELS-1:0][1:0] errors;

  control_registers #(CHANNELS) control (
      .clk(ap_clk),
      .reset(!ap_rst_n),
      .awvalid(s_axi_control_awvalid),
      .awready(s_axi_control_awready),
      .awaddr(s_axi_control_awaddr),
      .wvalid(s_axi_control_wvalid),
      .wready(s_axi_control_wready),
      .wdata(s_axi_control_wdata),
      .wstrb(s_axi_control_wstrb),
      .bvalid(s_axi_control_bvalid),
      .bready(s_axi_control_bready),
      .arvalid(s_axi_control_arvalid),
      .arready(s_axi_control_arready),
      .araddr(s_axi_control_araddr),
      .rvalid(s_axi_control_rvalid),
      .rready(s_axi_control_rready),
      .rdata(s_axi_control_rdata),
      .finished(&done),
      .*
  );

  for (genvar n = 0; n < CHANNELS; n++) begin : g_channels
    request_t request;
    memory_channel #(SHARING, SLOTS, INTEGER != 0) channel (
        .clk(ap_clk),
        .reset(!running),
        .base(bases[n]),
        .done(done[n]),
        .errors(errors[n]),
        .activity(activity[n*SHARING+:SHARING]),
        .request,
        .response({
          m_axi_arready[n],
          m_axi_awready[n],
          m_axi_wready[n],
          m_axi_bvalid[n],
          |m_axi_bresp[n],
          m_axi_rvalid[n],
          |m_axi_rresp[n],
          m_axi_rid[n],
          m_axi_rdata[n]
        })
    );
    assign {m_axi_arvalid[n], m_axi_arid[n], m_axi_arlen[n], m_axi_araddr[n]} = request.ar;
    assign {m_axi_awvalid[n], m_axi_awid[n], m_axi_awlen[n], m_axi_awaddr[n]} = request.aw;
    assign m_axi_wvalid[n] = request.wvalid;
    assign m_axi_wlast[n] = request.wlast;
    assign m_axi_wdata[n] = request.wdata;
  end
endmodule
