// The memory image, as src/backends/fpga/image.hpp describes it. Addresses count 512-bit words.
package image_pkg;
  localparam int LANES = 16;
  // Records take turns among this many accumulators, which is the latency of the loop around the adder.
  localparam int ACCUMULATORS = 9;
  localparam int SLOT_BITS = 13;
  // Streams and sums move in bursts of 16 words.
  localparam logic [5:0] STREAM_LAST = 15;

  typedef logic [511:0] word_t;
  typedef logic [SLOT_BITS-1:0] slot_t;

  typedef struct packed {
    logic [31:0] bursts;
    logic [31:0] at;
  } span_t;

  typedef struct packed {span_t sums, values, records, fetches;} header_t;

  typedef struct packed {
    logic ends_tile, to_c;
    logic [5:0] last;
    slot_t slot;
  } arrival_t;

  // It follows its address.
  typedef struct packed {
    logic [9:0] lead;
    logic present;
    arrival_t arrival;
  } fetch_t;

  typedef struct packed {
    logic ends_tile, ends_row, begins_row, adds, takes_carry, takes_value;
    slot_t b, c;
  } record_t;

  // A burst of last + 1 words, within one 4 KiB page.
  typedef struct packed {
    logic [31:0] at;
    logic [5:0] last;
  } burst_t;

  // A unit's readers, in the order of their AXI identifiers. The first three read its streams.
  localparam int FETCHES = 0, RECORDS = 1, VALUES = 2, HEADER = 3, ROWS = 4, READERS = 5;

  // What a unit is doing or waiting for.
  typedef enum logic [1:0] {
    LOADING,
    COMPUTING,
    STALLED,
    STORING
  } activity_t;
endpackage
