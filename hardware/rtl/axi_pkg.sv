// The AXI4 signals that vary. Bursts increment, beats are whole 64-byte words, and reads and write
// responses are always accepted.
package axi_pkg;
  typedef struct packed {
    logic        valid;
    logic [4:0]  id;
    logic [7:0]  len;
    logic [63:0] addr;
  } address_t;

  typedef struct packed {
    address_t ar, aw;
    logic wvalid, wlast;
    logic [511:0] wdata;
  } request_t;

  typedef struct packed {
    logic arready, awready, wready, bvalid, bfails, rvalid, rfails;
    logic [4:0] rid;
    logic [511:0] rdata;
  } response_t;
endpackage
