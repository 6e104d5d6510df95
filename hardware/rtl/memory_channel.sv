// Some units, and the one AXI4 master that they share. A read's identifier names its reader.
module memory_channel
  import image_pkg::*;
  import axi_pkg::*;
#(
    parameter int UNITS     = 1,  // At most 8.
    parameter int TILE_ROWS = 4096,
    parameter bit INTEGER   = 0
) (
    input  logic                  clk,
    input  logic                  reset,
    input  logic      [     63:0] base,      // On a 4 KiB boundary.
    output logic                  done,
    output activity_t [UNITS-1:0] activity,
    output request_t              request,
    input  response_t             response
);
  localparam int CLIENTS = UNITS * READERS;

  logic [CLIENTS-1:0] read_asking, read_granted, arrived;
  burst_t [CLIENTS-1:0] read_burst;
  logic [UNITS-1:0] unit_done, write_asking, write_granted, leaving_ready, owner;
  burst_t [UNITS-1:0] write_burst;
  word_t arriving, leaving[UNITS];
  address_t ar, aw;
  logic writing;
  logic [5:0] beats_left;
  logic [15:0] unanswered;

  for (genvar n = 0; n < UNITS; n++) begin : g_units
    mttkrp_unit #(TILE_ROWS, INTEGER) unit (
        .first_tile(32'(n)),
        .done(unit_done[n]),
        .activity(activity[n]),
        .read_asking(read_asking[n*READERS+:READERS]),
        .read_burst(read_burst[n*READERS+:READERS]),
        .read_granted(read_granted[n*READERS+:READERS]),
        .arrived(arrived[n*READERS+:READERS]),
        .write_asking(write_asking[n]),
        .write_burst(write_burst[n]),
        .write_granted(write_granted[n]),
        .leaving(leaving[n]),
        .leaving_ready(leaving_ready[n]),
        .take_leaving(owner[n] && request.wvalid && response.wready),
        .*
    );
  end

  function automatic address_t address_of(burst_t burst, logic [4:0] id);
    return {1'b1, id, 2'b0, burst.last, base + {26'b0, burst.at, 6'b0}};
  endfunction

  // The lowest asker wins. Each reader's window is small, so none waits for long.
  assign read_granted = !ar.valid || response.arready ? read_asking & -read_asking : '0;
  assign write_granted = !aw.valid && !writing ? write_asking & -write_asking : '0;
  assign done = &unit_done && unanswered == 0;

  always_comb begin
    request = {ar, aw, writing && |(owner & leaving_ready), beats_left == 0, leaving[0]};
    for (int n = 1; n < UNITS; n++) if (owner[n]) request.wdata = leaving[n];
  end

  always_ff @(posedge clk) begin
    if (response.arready) ar.valid <= 0;
    for (int n = 0; n < CLIENTS; n++) begin
      if (read_granted[n]) ar <= address_of(read_burst[n], 5'(n));
      arrived[n] <= response.rvalid && response.rid == 5'(n);
    end
    arriving <= response.rdata;

    if (response.awready) aw.valid <= 0;
    if (request.wvalid && response.wready) {writing, beats_left} <= {beats_left != 0, beats_left - 6'd1};
    for (int n = 0; n < UNITS; n++) begin
      if (write_granted[n]) begin
        aw <= address_of(write_burst[n], 0);
        {writing, beats_left, owner} <= {1'b1, write_burst[n].last, write_granted};
      end
    end
    unanswered <= unanswered + {15'b0, |write_granted} - {15'b0, response.bvalid};
    if (reset) {ar.valid, aw.valid, writing, arrived, unanswered} <= '0;
  end
endmodule
