// Some units, and the one AXI4 master that they share. A read's identifier names its reader. After an
// error it begins nothing more, and is done once the memory has answered all that it had begun.
module memory_channel
  import image_pkg::*;
  import axi_pkg::*;
#(
    parameter int UNITS   = 1,  // At most 6.
    parameter int SLOTS   = 8192,
    parameter bit INTEGER = 0
) (
    input  logic                  clk,
    input  logic                  reset,
    input  logic      [     63:0] base,      // On a 4 KiB boundary.
    output logic                  done,
    output logic      [      1:0] errors,    // Bit 0 for a read, and bit 1 for a write.
    output activity_t [UNITS-1:0] activity,
    output request_t              request,
    input  response_t             response
);
  localparam int CLIENTS = UNITS * READERS;
  localparam int QUEUE = 8;

  logic [CLIENTS-1:0] read_asking, read_granted, arrived, served, waiting, chosen;
  burst_t [CLIENTS-1:0] read_burst;
  logic [UNITS-1:0] unit_done, write_asking, write_granted, leaving_ready, owner;
  logic [UNITS-1:0][31:0] write_at;
  word_t arriving, leaving[UNITS];
  address_t ar, aw, addressed;
  burst_t picked;
  logic [4:0] picked_id;
  logic [3:0] queued, beats_left;
  logic [15:0] unread, unanswered;
  logic is_picked, has_queued, was_read, writing;

  for (genvar n = 0; n < UNITS; n++) begin : g_units
    mttkrp_unit #(SLOTS, INTEGER) unit (
        .header_at(32'(n)),
        .done(unit_done[n]),
        .activity(activity[n]),
        .read_asking(read_asking[n*READERS+:READERS]),
        .read_burst(read_burst[n*READERS+:READERS]),
        .read_granted(read_granted[n*READERS+:READERS]),
        .arrived(arrived[n*READERS+:READERS]),
        .write_asking(write_asking[n]),
        .write_at(write_at[n]),
        .write_granted(write_granted[n]),
        .leaving(leaving[n]),
        .leaving_ready(leaving_ready[n]),
        .take_leaving(owner[n] && writing && leaving_ready[n] && response.wready),
        .*
    );
  end

  function automatic address_t address_of(burst_t burst, logic [4:0] id);
    return {1'b1, id, 2'b0, burst.last, base + {26'b0, burst.at, 6'b0}};
  endfunction

  // Each asker has one turn a round. A read is granted, picked, addressed and queued in turn.
  assign waiting = read_asking & ~read_granted & ~served;
  assign chosen  = queued < 4'(QUEUE - 2) && errors == 0 ? waiting & -waiting : '0;
  fifo #($bits(address_t), QUEUE) reads (
      .push(addressed.valid),
      .in(addressed),
      .pop(has_queued && response.arready),
      .head(ar),
      .filled(has_queued),
      .*
  );

  always_comb begin
    request = {ar, aw, writing && |(owner & leaving_ready), beats_left == 0, leaving[0]};
    request.ar.valid = has_queued;
    for (int n = 1; n < UNITS; n++) if (owner[n]) request.wdata = leaving[n];
  end

  always_ff @(posedge clk) begin
    read_granted <= chosen;
    served <= waiting == 0 ? '0 : served | chosen;
    is_picked <= |read_granted;
    for (int n = 0; n < CLIENTS; n++) begin
      if (read_granted[n]) {picked, picked_id} <= {read_burst[n], 5'(n)};
      arrived[n] <= response.rvalid && response.rid == 5'(n) && !response.rfails && errors == 0;
    end
    addressed <= address_of(picked, picked_id);
    addressed.valid <= is_picked;
    queued <= queued + 4'(|read_granted) - 4'(has_queued && response.arready);
    {arriving, was_read} <= {response.rdata, response.rvalid};
    unread <= unread + (is_picked ? {10'b0, picked.last} + 16'd1 : 16'd0) - 16'(was_read);

    write_granted <= !aw.valid && !writing && write_granted == 0 && errors == 0 ?
        write_asking & -write_asking : '0;
    if (response.awready) aw.valid <= 0;
    if (request.wvalid && response.wready) {writing, beats_left} <= {beats_left != 0, beats_left - 4'd1};
    for (int n = 0; n < UNITS; n++) begin
      if (write_granted[n]) begin
        aw <= address_of({write_at[n], STREAM_LAST}, 0);
        {writing, beats_left, owner} <= {1'b1, STREAM_LAST[3:0], write_granted};
      end
    end
    unanswered <= unanswered + 16'(|write_granted) - 16'(response.bvalid);

    errors <= errors | {response.bvalid && response.bfails, response.rvalid && response.rfails};
    done <= (&unit_done || errors != 0) && read_granted == 0 && !is_picked && unread == 0 &&
        write_granted == 0 && unanswered == 0;
    if (reset) begin
      {read_granted, served, is_picked, arrived, addressed.valid, queued, was_read, unread} <= '0;
      {write_granted, aw.valid, writing, unanswered, errors, done} <= '0;
    end
  end
endmodule
